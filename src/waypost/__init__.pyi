from .analysis.robustness import robustness as robustness
from .api import load as load
from .api import run as run
from .api import simulate as simulate
from .api import solve as solve
from .errors import InputError as InputError
from .errors import ModelError as ModelError
from .errors import WaypostError as WaypostError
from .model.base import JaxModel as JaxModel
from .model.base import Model as Model
from .model.function import from_function as from_function
from .model.outcomes import Info as Info
from .model.outcomes import Maximize as Maximize
from .model.outcomes import Minimize as Minimize
from .model.outcomes import Reward as Reward
from .model.spaces import Choice as Choice
from .model.spaces import Integer as Integer
from .model.spaces import Real as Real

__version__: str
