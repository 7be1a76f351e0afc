"""The figures of Eslaminia, Nahrstedt and Shao (arXiv 2610.05598), as means and deviations."""

ACCURACIES = ("Old, established sites", "Old, joining site", "New")

TABLE_2A = {
    "Base session": ((0.939, 0.023),),
    "Finetune": ((0.560, 0.027), (0.567, 0.027), (0.979, 0.010)),
    "FrozenHead": ((0.655, 0.048), (0.658, 0.045), (0.979, 0.013)),
    "Global": ((0.909, 0.048), (0.913, 0.048), (0.909, 0.060)),
    "Local": ((0.924, 0.042), (0.927, 0.044), (0.906, 0.039)),
    "Dual": ((0.931, 0.035), (0.933, 0.035), (0.905, 0.041)),
    "LwF, best weight": ((0.707, 0.039), (0.716, 0.037), (0.956, 0.023)),
    "EWC, best weight": ((0.809, 0.054), (0.812, 0.054), (0.935, 0.042)),
}
TABLE_2B = {
    "Base session": ((0.931, 0.025),),
    "Finetune": ((0.149, 0.084), (0.144, 0.087), (0.944, 0.039)),
    "FrozenHead": ((0.311, 0.170), (0.311, 0.161), (0.956, 0.025)),
    "Global": ((0.872, 0.056), (0.872, 0.064), (0.878, 0.099)),
    "Local": ((0.868, 0.036), (0.872, 0.037), (0.900, 0.046)),
    "Dual": ((0.889, 0.055), (0.889, 0.068), (0.889, 0.039)),
}

SCREENING = (
    *("ROC-AUC", "Average precision", "Recall at equal acceptance"),
    *("Recall at τ", "Acceptance at τ"),
)
TABLE_A1 = {  # with section 6.1
    "Maximum softmax probability": ((0.884, 0.033), (0.923, 0.032), (0.614, 0.085)),
    "Energy": ((0.875, 0.040), (0.932, 0.020), (0.636, 0.095)),
    "Experts": ((0.941, 0.018), (0.950, 0.034), (0.872, 0.057), (0.975, 0.027), (0.750, 0.068)),
}

GROUPING = ("Groups", "Adjusted Rand index", "Unassigned")
TABLE_A2 = {  # by seed
    7: (3, 0.764, 12),
    11: (3, 0.507, 9),
    42: (3, 0.734, 11),
    123: (3, 0.679, 13),
    314: (3, 0.667, 9),
}
