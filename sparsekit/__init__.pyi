from . import datasets as datasets
from . import lp as lp
from . import metrics as metrics
from . import mil as mil
from . import motion as motion
from . import mrf as mrf
from . import nmf as nmf
from . import video as video
