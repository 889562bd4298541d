from .training import Training as Training
from .training import load_training as load_training
