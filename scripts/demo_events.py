#!/usr/bin/python3
"""Prints a CSV file of made-up events: half a year in the life of an app with paid plans."""
import argparse
import csv
import random
import sys
from collections.abc import Iterator
from datetime import date, datetime, time, timedelta

DAYS = 180
LAUNCH_DAY = 130  # A launch brings a burst of sign-ups, and more of those after it stay.
COUNTRIES = {"US": 34, "DE": 19, "GB": 14, "IN": 11, "BR": 9, "FR": 7, "JP": 6}
SOURCES = {"search": 45, "referral": 25, "ads": 20, "newsletter": 10}
PRICES = {"pro": "19.00", "team": "49.00"}


def pick(chance: random.Random, weights: dict[str, int]) -> str:
    return chance.choices(list(weights), list(weights.values()))[0]


def life(chance: random.Random, joined: int, first_day: date, plan: str) -> Iterator[tuple[datetime, str]]:
    """One user's events. Interest fades from the first day on, and sooner for those who do not pay."""
    def moment(day: int) -> datetime:
        return datetime.combine(first_day + timedelta(day), time(6)) + timedelta(seconds=chance.randrange(57600))

    start = moment(joined)
    yield start, "signup"
    yield start + timedelta(minutes=1), "login"
    if plan != "free" or chance.random() < 0.36:
        yield start + timedelta(minutes=chance.randrange(2, 100)), "trial"
    if plan != "free":
        for day in range(joined + chance.randrange(1, 18), DAYS, 30):
            yield moment(day), "purchase"

    patience = (14 if plan == "free" else 90) * (1.7 if joined >= LAUNCH_DAY else 1)
    habit = chance.uniform(0.1, 0.8)
    for day in range(joined + 1, min(DAYS, joined + int(chance.lognormvariate(0, 1.3) * patience))):
        is_weekend = (first_day + timedelta(day)).weekday() >= 5
        if chance.random() < habit * (0.7 if is_weekend else 1):
            yield moment(day), "login"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--until", type=date.fromisoformat, default=date.today() - timedelta(1), help="the last day")
    parser.add_argument("--users", type=int, default=20000)
    options = parser.parse_args()

    chance = random.Random(1)
    first_day = options.until - timedelta(DAYS - 1)
    signups = [60 + day + (500 * 0.75 ** (day - LAUNCH_DAY) if day >= LAUNCH_DAY else 0) for day in range(DAYS)]
    out = csv.writer(sys.stdout, lineterminator="\n")
    out.writerow(["user_id", "ts", "name", "country", "plan", "source", "age", "amount"])
    for user, joined in enumerate(sorted(chance.choices(range(DAYS), signups, k=options.users)), 1):
        source = pick(chance, SOURCES)
        plan = pick(chance, {"free": 55 if source == "referral" else 110, "pro": 15, "team": 6})
        fields = [pick(chance, COUNTRIES), plan, source, int(chance.triangular(18, 70, 28))]
        for when, event in life(chance, joined, first_day, plan):
            out.writerow([f"user{user}@example.com", when, event, *fields, PRICES[plan] if event == "purchase" else ""])


if __name__ == "__main__":
    main()
