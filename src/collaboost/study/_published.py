"""Settings and results from Arsov et al., Sci. Rep. 7, 44649 (2017), and its supplement."""

from typing import NamedTuple, TypedDict


class BaggingOptions(TypedDict):
    n_rounds: int
    n_members: int
    subsample: float


class SCLBOptions(BaggingOptions):
    n_exchanges: int


class WCLBOptions(SCLBOptions):
    collaboration_rate: float


class Published(NamedTuple):
    shape: tuple[int, int]
    class_sizes: tuple[int, int]  # the smaller first
    n_test: int  # implied by the percentages of Table 2
    openml_id: int | None
    subbagging: tuple[int, float]  # Table S2: S, η
    gentle_rounds: int
    wclb: tuple[int, float, float, int]  # S, η, p_c, n_exc
    sclb: tuple[int, float, int]  # T, η, n_exc
    errors: tuple[float, float, float, float]  # Table 2, per cent: Subbagging, Gentle, W, S
    collaborations: tuple[int, int]  # Table 4: W, S

    @property
    def wclb_options(self) -> WCLBOptions:
        n_members, subsample, rate, n_exchanges = self.wclb
        return {
            "n_rounds": WCLB_ROUNDS,
            "n_members": n_members,
            "subsample": subsample,
            "collaboration_rate": rate,
            "n_exchanges": n_exchanges,
        }

    @property
    def sclb_options(self) -> SCLBOptions:
        n_rounds, subsample, n_exchanges = self.sclb
        return {
            "n_members": SCLB_MEMBERS,
            "n_rounds": n_rounds,
            "subsample": subsample,
            "n_exchanges": n_exchanges,
        }


# The paper took its least error along these two axes, and does not say how far they went.
WCLB_ROUNDS, SCLB_MEMBERS = 100, 20

# fmt: off
PUBLISHED = {
    "australian": Published(
        (690, 14), (307, 383), 139, 40981, (7, 0.1), 34, (3, 0.4, 0.5, 1), (25, 0.3, 2),
        (16.5468, 12.9496, 10.0719, 10.7914), (50, 284)),
    "breast_cancer": Published(
        (699, 9), (241, 458), 280, 15, (11, 0.5), 28, (5, 0.2, 0.05, 5), (35, 0.6, 1),
        (3.9286, 3.9286, 1.7857, 1.7857), (25, 100)),
    "diabetes": Published(
        (768, 8), (268, 500), 154, 37, (32, 0.1), 21, (15, 0.5, 0.2, 5), (15, 0.2, 3),
        (20.7792, 24.0260, 18.8310, 18.1818), (100, 549)),
    "heart": Published(
        (270, 13), (120, 150), 54, 53, (6, 0.2), 18, (3, 0.4, 0.5, 1), (3, 0.1, 1),
        (16.6667, 18.5185, 11.1111, 11.1111), (50, 155)),
    "ionosphere": Published(
        (351, 34), (126, 225), 106, 59, (2, 0.7), 46, (20, 0.3, 0.1, 5), (15, 0.9, 3),
        (8.4906, 7.5472, 5.6604, 5.6604), (15, 107)),
    "liver": Published(
        (345, 6), (145, 200), 69, None, (38, 0.4), 10, (40, 0.1, 0.05, 1), (10, 0.8, 1),
        (20.2899, 18.8406, 14.4928, 14.4928), (5, 390)),
    "lung_cancer": Published(
        (181, 12533), (31, 150), 149, None, (14, 0.9), 1, (15, 0.9, 1, 2), (5, 0.95, 1),
        (2.6846, 18.1208, 0.6711, 0.6711), (2, 149)),
    "mammographic": Published(
        (961, 5), (445, 516), 193, None, (33, 0.1), 15, (15, 0.6, 0.04, 30), (40, 0.5, 1),
        (15.0259, 16.5803, 14.5078, 13.9896), (120, 144)),
    "vote": Published(
        (435, 16), (168, 267), 88, 56, (1, 0.1), 4, (10, 0.4, 0.25, 5), (5, 0.4, 2),
        (3.4091, 2.2727, 1.1364, 1.1364), (83, 337)),
}
# fmt: on

SOURCES = {
    "liver": "Liver Disorders in the UCI repository, with its 'selector' column as the label",
    "mammographic": "Mammographic Mass in the UCI repository",
    "lung_cancer": "Gordon et al. 2002, which is 'gordon' in the R package datamicroarray",
}
