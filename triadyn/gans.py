"""Three-player GANs, trained by the same methods and orders that triadyn analyses. They need the `gan` extra."""

from triadyn_numeric.gans.data import Data, read_data, task
from triadyn_numeric.gans.metrics import evaluate
from triadyn_numeric.gans.model import Model, load
from triadyn_numeric.gans.training import train
from triadyn_reports.audit.gans import gan_audit as audit
from triadyn_reports.gan_folder import write_results

__all__ = ["Data", "Model", "audit", "evaluate", "load", "read_data", "task", "train", "write_results"]
