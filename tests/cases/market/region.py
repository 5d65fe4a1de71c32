"""A small made-up region, written as a user would write it. With flat profiles its answers can be worked by hand."""

import numpy as np
import pandas as pd

from waypost.cases.market import Market
from waypost.cases.market.profiles import fit_profile, write_profiles
from waypost.cases.market.records import SERIES
from waypost.simulation.rules.plan import encode_plan, plans
from waypost.simulation.runner import Runner
from waypost.simulation.scenarios import from_values

CASE = """
title = "Tiny Island"
base_year = 2021
scenario_start = 2022
end_year = {end}
problem = "plan"

[market]
price_cap = 5000
import_t_per_mwh = 0.5
rooftop_yield = 0.15
loss_factor = 1
long_run_price = 50
{rules}

[ranges]
annual_cpi = {{ low = 0, nominal = 0 }}
annual_inflation = {{ low = 0, nominal = 0 }}
learning_curve = {{ nominal = 0 }}
technological_improvement = {{ nominal = 0 }}

[problems.plan]
decisions = [2022]
objectives = ["emissions_mt", "tariff"]

[problems.plan.actions]
tax = {{ carbon_tax = 40 }}
"""
TECHNOLOGIES = """\
technology,source,group,base_price,gas_gj_per_mwh,lower_factor,upper_factor,availability,best_availability,\
improvement_weight,emission_factor
black_coal,coal,coal,20,,1,1,1,,,1
turbine,gas,gas,0,5,1,1,1,,,0.5
peaker,gas,gas,0,3,0.1,0.5,0.9,,,0.7
dam,hydro,water,30,,1,1,1,,,0
windmill,wind,wind,25,,1,1,0.4,0.5,1,0
panel,solar,sun,25,,1,1,0.2,0.3,0.3,0
pack,battery,storage,1,,1,1,1,,,0
"""
INVESTMENT = """\
technology,capital_cost_per_kw,fixed_cost_per_kw,life_years,lead_years,build_limit_mw,learning_weight,storage_hours
windmill,600,10,3,2,50,0.3,
pack,100,1,10,1,20,0.5,2
turbine,500,10,20,1,40,0,
"""


def weather(seed=None):
    """Flat profiles, or rough ones with a daily shape."""
    if seed is None:
        return dict.fromkeys(SERIES, np.ones((365, 48)))
    rng, hour = np.random.default_rng(seed), np.arange(48) / 2
    sun = np.maximum(np.sin((hour - 6) * np.pi / 12), 0) * rng.uniform(0.3, 1, (365, 1))
    demand = rng.uniform(0.8, 1.2, (365, 1)) + rng.uniform(0.2, 0.7, (365, 1)) * np.exp(-((hour - 18) ** 2) / 8)
    wind = rng.uniform(0, 1, (365, 1)) * (1 + 0.5 * np.sin(hour / 4 + rng.uniform(0, 6, (365, 1))))
    return {"demand": demand, "wind": wind, "solar": sun, "rooftop": sun}


def station(technology, mw, opens=2000, closes="", storage="", status="existing", factor=""):
    kind = "semi-scheduled" if technology in ("windmill", "panel") else "scheduled"
    return f"{technology} {mw},{technology},{mw},{kind},{status},{opens},{closes},{factor},{storage}"


def write_region(folder, stations, demand=1000, hydro=0, rooftop=0, profiles=None, rules="", end=2022):
    """`demand` and `hydro` are mean MW, and `rooftop` is capacity. Gas costs $10/GJ."""
    folder.mkdir(exist_ok=True)
    header = "name,technology,capacity_mw,dispatch_class,status,opens,closes,emission_factor,storage_mwh"
    months = [
        f"{month},{demand * month.days_in_month * 0.024},,{hydro * month.days_in_month * 0.024},{rooftop},"
        for month in pd.period_range("2021-01", "2021-12", freq="M")
    ]
    files = {
        "case.toml": CASE.format(rules=rules, end=end),
        "technologies.csv": TECHNOLOGIES,
        "investment.csv": INVESTMENT,
        "fleet.csv": "\n".join([header, *stations]),
        "history.csv": "\n".join(["month,demand_gwh,net_exports_gwh,hydro_gwh,rooftop_mw,carbon_price", *months]),
        "years.csv": "year,cpi,households,gas_price,network,environmental,retail,gst\n2021,100,500000,10,10,1,4,0.1",
        "forecasts.csv": "outlook,year,consumption_gwh,efficiency_gwh,rooftop_residential_gwh,rooftop_business_gwh\n"
        f"steady,2020,9000,0,0,0\nsteady,{end},9000,0,0,0",
    }
    for name, text in files.items():
        (folder / name).write_text(text)
    fits = [fit_profile(name, values) for name, values in (profiles or weather()).items()]
    write_profiles(folder, *(pd.concat(part, axis=1) for part in zip(*fits, strict=True)))
    return folder


def series(market, plan=None, **scenario):
    """One run's outcomes by period."""
    runner = Runner(market, 1)
    spec = runner.spec
    scenario = scenario or {name: space.nominal for name, space in spec.uncertainties.items()}
    runs = runner.run(plans(encode_plan(spec, plan)[None]), from_values(spec, scenario, 1), ("series",))
    return pd.DataFrame(runs.series[0, 0], [label for step in spec.periods for label in step], list(spec.outcomes))


def last_year(folder, levers=None, scenario=None, **options):
    """The last year's outcomes when these levers are set from 2022."""
    return series(Market(folder, actions={"act": levers or {}}, **options), "act", **scenario or {}).iloc[-1]


def evening_peak(starts):
    """800 MW, and 1,200 MW from 16:00 to 22:00."""
    return np.where((starts.hour >= 16) & (starts.hour < 22), 1200.0, 800.0)


def aemo_file(folder, month, minutes):
    month, step = pd.Period(month, "M"), pd.Timedelta(minutes=minutes)
    starts = pd.date_range(month.start_time, month.end_time, freq=step)
    rows = {"REGION": "ISL1", "SETTLEMENTDATE": (starts + step).strftime("%Y/%m/%d %H:%M:%S")}
    rows |= {"TOTALDEMAND": evening_peak(starts), "RRP": 50.25, "PERIODTYPE": "TRADE"}
    path = folder / f"PRICE_AND_DEMAND_{month.strftime('%Y%m')}_ISL1.csv"
    pd.DataFrame(rows).to_csv(path, index=False, lineterminator="\r\n")
    return path
