"""The guides' raw files: made-up rows, with the ids, codes and gaps that real extracts have."""

import numpy as np
import polars as pl


def credit(rng: np.random.Generator) -> dict[str, pl.DataFrame]:
    codes = [
        ("arrears", "R1", "Recent arrears, or no credit history"),
        ("utilisation", "R2", "Balances are high against credit limits"),
        ("searches", "R3", "Too many recent applications for credit"),
        ("income", "R4", "Income is too low for the loan, or not verified"),
        ("amount", "R4", "Income is too low for the loan, or not verified"),
        ("housing", "R5", "Type of residence"),
        ("purpose", "R6", "Purpose of the loan"),
    ]
    return {
        "loans_2023": _loans(rng, 2023, n_rows=6000),
        "loans_2024": _loans(rng, 2024, n_rows=4000),
        "reasons": pl.DataFrame(codes, ["term", "code", "text"], orient="row"),
    }


def insurance(rng: np.random.Generator) -> dict[str, pl.DataFrame]:
    return {
        "policies_2023": _policies(rng, 2023, n_rows=20_000),
        "policies_2024": _policies(rng, 2024, n_rows=10_000),
    }


def clinical(rng: np.random.Generator) -> dict[str, pl.DataFrame]:
    return {"cohort": _patients(rng, 2012, n_rows=1500), "later": _patients(rng, 2017, n_rows=700)}


def _ids(year: int, n_rows: int) -> list[str]:
    return [f"SIM-{year}-{row:05}" for row in range(n_rows)]


def _loans(rng: np.random.Generator, year: int, n_rows: int) -> pl.DataFrame:
    """`arrears` is the months since the last, or 999 for never, or -1 for no bureau file."""
    strain = rng.normal(0.15 * (year - 2023), 1, n_rows)
    arrears = np.where(rng.normal(strain) > 0.5, rng.integers(1, 61, n_rows), 999)
    arrears[rng.random(n_rows) < 0.08] = -1
    utilisation = np.clip(rng.normal(45 + 15 * strain, 22), 0, 120).round()
    searches = rng.poisson(np.exp(0.2 + 0.35 * strain))
    income = np.where(rng.random(n_rows) < 0.03, np.nan, rng.lognormal(10.4, 0.45, n_rows))
    housing = rng.choice(4, n_rows, p=[0.2, 0.35, 0.37, 0.08])
    bureau_risk = 0.018 * utilisation + np.select(
        [arrears == -1, arrears == 999], [0.9, 0.0], 0.3 + 1.6 * np.exp(-arrears / 18)
    )
    log_odds = bureau_risk + 0.22 * searches + np.array([0, 0.1, 0.7, 0.6])[housing] - 4.3
    log_odds -= np.log(np.nan_to_num(income, nan=18_000) / 33_000)
    return pl.DataFrame(
        {
            "id": _ids(year, n_rows),
            "sex": rng.choice(["F", "M"], n_rows),
            "income": pl.Series(income.round(-2), nan_to_null=True).cast(pl.Int64),
            "housing": np.array(["owner", "mortgage", "rent", "parents"])[housing],
            "purpose": rng.choice(["car", "home", "debts", "other"], n_rows),
            "amount": 500 * rng.integers(2, 40, n_rows),
            "arrears": arrears,
            "utilisation": utilisation.astype(int),
            "searches": searches,
            "old_score": rng.normal(640 - 30 * bureau_risk, 12).astype(int),
            "outcome": np.where(rng.logistic(log_odds) > 0, "bad", "good"),
        }
    )


def _policies(rng: np.random.Generator, year: int, n_rows: int) -> pl.DataFrame:
    """The tariff in force, in `old_premium`, knows only the area and the bonus-malus level."""
    age = rng.triangular(18, 42, 88, n_rows).astype(int)
    area = rng.choice(4, n_rows, p=[0.2, 0.3, 0.35, 0.15])
    bonus_malus = np.minimum(rng.geometric(np.where(age < 30, 0.15, 0.3)) - 1, 15)
    power = rng.lognormal(4.3, 0.3, n_rows).round()
    exposure = np.minimum(rng.uniform(0.02, 2.5, n_rows), 1).round(3)
    old_rate = 0.1 * np.array([0.7, 0.85, 1, 1.5])[area] * 1.07**bonus_malus
    claims = rng.poisson(exposure * old_rate * (1 + 2 * np.exp((18 - age) / 7)))
    mean_claim = 1800 * np.array([1.25, 1.1, 1, 0.8])[area] * (power / 75) ** 0.7
    return pl.DataFrame(
        {
            "id": _ids(year, n_rows),
            "sex": rng.choice(["F", "M"], n_rows),
            "age": age,
            "area": np.array(["rural", "town", "suburb", "city"])[area],
            "bonus_malus": bonus_malus,
            "power": np.where(rng.random(n_rows) < 0.04, -999, power).astype(int),
            "fuel": rng.choice(["petrol", "diesel", "electric"], n_rows, p=[0.6, 0.3, 0.1]),
            "exposure": exposure,
            "old_premium": (3000 * old_rate * exposure).round(2),
            "claims": claims,
            "cost": rng.gamma(1.5 * claims, mean_claim / 1.5).round(2),
        }
    )


def _patients(rng: np.random.Generator, year: int, n_rows: int) -> pl.DataFrame:
    """A `grade` of 9 is unknown. The centres differ in their baseline hazards."""
    centre = rng.choice(3, n_rows, p=[0.45, 0.35, 0.2])
    age = np.clip(rng.normal(64, 11, n_rows), 25, 92).astype(int)
    stage = rng.choice(3, n_rows, p=[0.3, 0.45, 0.25])
    nodes = rng.negative_binomial(1, 1 / (2.5 + stage))
    grade = rng.choice([1, 2, 3], n_rows, p=[0.25, 0.5, 0.25])
    log_hazard = 0.03 * (age - 64) + 0.5 * stage + 0.4 * np.log1p(nodes) + 0.5 * (grade == 3)
    scale = np.array([30, 24, 18])[centre] * np.exp(-log_hazard / 1.2)
    death, last_visit = scale * rng.weibull(1.2, n_rows), rng.uniform(2, 9, n_rows)
    return pl.DataFrame(
        {
            "id": _ids(year, n_rows),
            "centre": np.array(["North", "Central", "South"])[centre],
            "sex": rng.choice(["F", "M"], n_rows),
            "age": age,
            "stage": np.array(["I", "II", "III"])[stage],
            "grade": np.where(rng.random(n_rows) < 0.06, 9, grade),
            "nodes": nodes,
            "albumin": np.where(
                rng.random(n_rows) < 0.15, "NA", rng.normal(40, 4, n_rows).round(1).astype(str)
            ),
            "years": np.minimum(death, last_visit).clip(0.01).round(2),
            "died": (death < last_visit).astype(int),
        }
    )
