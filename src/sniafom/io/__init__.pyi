from .formats import FORMATS as FORMATS
from .reading import check_options as check_options
from .reading import read as read
from .reading import read_all as read_all
