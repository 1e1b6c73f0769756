"""The figures that the CustomTex paper (arXiv 2603.19121) reports. None was measured here."""

COLUMNS = {
    "image": ("clip_i", "clip_fid", "qalign_iqa", "qalign_iaa"),
    "text": ("clip_t_scaled", "inception_score", "qalign_iqa", "qalign_iaa"),
}

PUBLISHED = {
    "image": {
        "full": (0.797, 106.229, 4.469, 3.629),
        "no-sr": (0.736, 118.247, 3.330, 2.664),
        "post-sr": (0.746, 114.612, 2.959, 2.190),
        "stitched": (0.757, 109.243, 4.053, 3.519),
        "noise-mask": (0.743, 111.205, 3.689, 3.231),
        "scenetex-ipa": (0.741, 121.118, 4.009, 3.594),
        "Paint3D": (0.694, 130.138, 2.896, 2.401),
        "Hunyuan3D-2.1": (0.682, 134.680, 2.187, 1.838),
    },
    "text": {
        "full": (0.766, 3.311, 4.252, 3.343),
        "scenetex": (0.639, 3.009, 3.824, 2.681),
        "Hunyuan3D-2.1": (0.734, 2.381, 2.774, 2.033),
        "Paint3D": (0.734, 2.330, 2.442, 1.792),
        "SyncMVD": (0.712, 2.467, 2.409, 2.328),
        "TEXTure": (0.557, 1.372, 1.645, 1.574),
    },
}
