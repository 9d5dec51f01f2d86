"""Substitution accuracy on the digit tasks, in percent, from McCoy et al. (2019).

The figures are those of the table that accompanies their paper, "RNNs Implicitly Implement Tensor
Product Representations". They call the copying task autoencoding.
"""

SOURCE = "McCoy, Linzen, Dunbar and Smolensky (2019)"
SCHEMES = ("LTR", "RTL", "Bi", "Wickel", "Tree", "BOW")

# By encoder/decoder, then by task.
PUBLISHED = {
    "uni/uni": {
        "copy": (87, 11, 99, 28, 25, 0),
        "reverse": (6, 99, 100, 18, 20, 0),
        "sort": (90, 90, 92, 88, 89, 89),
        "interleave": (27, 18, 99, 63, 36, 0),
    },
    "uni/bi": {
        "copy": (28, 27, 40, 40, 24, 1),
        "reverse": (26, 27, 39, 41, 23, 1),
        "sort": (90, 89, 92, 92, 92, 90),
        "interleave": (18, 10, 73, 46, 26, 1),
    },
    "uni/tree": {
        "copy": (5, 9, 9, 11, 88, 1),
        "reverse": (10, 11, 18, 17, 41, 0),
        "sort": (21, 21, 21, 19, 84, 28),
        "interleave": (4, 3, 12, 9, 37, 0),
    },
    "bi/uni": {
        "copy": (75, 14, 92, 21, 21, 0),
        "reverse": (4, 95, 97, 8, 15, 0),
        "sort": (89, 88, 92, 81, 87, 85),
        "interleave": (19, 13, 97, 44, 23, 0),
    },
    "bi/bi": {
        "copy": (10, 12, 18, 17, 13, 1),
        "reverse": (12, 14, 23, 17, 14, 1),
        "sort": (92, 93, 95, 84, 93, 93),
        "interleave": (1, 7, 60, 13, 16, 0),
    },
    "bi/tree": {
        "copy": (5, 8, 9, 10, 84, 1),
        "reverse": (9, 11, 17, 15, 39, 0),
        "sort": (22, 22, 21, 19, 82, 27),
        "interleave": (3, 3, 7, 6, 40, 0),
    },
    "tree/uni": {
        "copy": (71, 33, 87, 60, 53, 1),
        "reverse": (18, 76, 80, 42, 56, 1),
        "sort": (100, 100, 100, 100, 100, 100),
        "interleave": (33, 21, 91, 66, 52, 1),
    },
    "tree/bi": {
        "copy": (36, 38, 49, 57, 38, 1),
        "reverse": (30, 33, 44, 55, 37, 1),
        "sort": (100, 100, 100, 100, 100, 100),
        "interleave": (19, 15, 64, 52, 39, 1),
    },
    "tree/tree": {
        "copy": (4, 7, 8, 10, 96, 1),
        "reverse": (8, 10, 15, 15, 61, 0),
        "sort": (20, 20, 18, 18, 98, 25),
        "interleave": (3, 3, 6, 7, 61, 0),
    },
}
