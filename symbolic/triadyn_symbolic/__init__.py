"""Games, methods and orders, and everything exact that follows from them."""
