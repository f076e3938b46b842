from ._aligned_psnr import aligned_psnr as aligned_psnr
from ._clustering import clustering_error as clustering_error
from ._detection import Detections as Detections
from ._detection import score_masks as score_masks
from ._detection import score_transitions as score_transitions
