"""The public names. Each loads on first use."""

from .analysis.covariance import stationary_covariance as stationary_covariance
from .analysis.polynomial import characteristic_polynomial as characteristic_polynomial
from .analysis.polynomial import transverse_polynomial as transverse_polynomial
from .analysis.stability import Stability as Stability
from .closed_form.best_rate import BestRate as BestRate
from .closed_form.best_rate import best_rate as best_rate
from .closed_form.conditions import Conditions as Conditions
from .closed_form.conditions import conditions as conditions
from .closed_form.continuous_limit import ContinuousLimit as ContinuousLimit
from .closed_form.continuous_limit import continuous_limit as continuous_limit
from .closed_form.criterion import Boundary as Boundary
from .closed_form.normal_form import NormalForm as NormalForm
from .closed_form.normal_form import normal_form as normal_form
from .closed_form.verification import Verification as Verification
from .closed_form.verify import verify as verify
from .listing import Equilibria as Equilibria
from .listing import equilibria as equilibria
from .model.dynamics import Dynamics as Dynamics
from .model.flow import Flow as Flow
from .model.game import Game as Game
from .model.ranges import disc as disc
from .model.ranges import ellipse as ellipse
from .model.recurrence import Recurrence as Recurrence
