"""The public names. Each loads on first use."""

from .analyses.check import Check as Check
from .analyses.check import check as check
from .analyses.compare import Comparison as Comparison
from .analyses.compare import compare as compare
from .analyses.equilibrium_map import equilibrium_map as equilibrium_map
from .analyses.functions import coefficient_function as coefficient_function
from .analyses.functions import matrix_function as matrix_function
from .analyses.radius_map import radius_map as radius_map
from .analyses.simulate import simulate as simulate
from .analyses.stability import stability as stability
from .analyses.stability import update_matrix as update_matrix
from .analyses.stable_set import stable_set as stable_set
from .analyses.sweep import sweep as sweep
from .analyses.tune import Tuning as Tuning
from .analyses.tune import tune as tune
from .functions.trainer import Trainer as Trainer
from .nash.memory import NashMemory as NashMemory
from .nash.memory import nash_memory as nash_memory
from .storage.saving import load as load
from .storage.saving import save as save
from .support.grid import span as span
