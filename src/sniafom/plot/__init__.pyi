from . import survey as survey
