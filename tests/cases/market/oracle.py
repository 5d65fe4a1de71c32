"""The market written the slow and obvious way: float64, one round at a time, sorting the offers in each.

It shares with the engine only the checked tables and the monthly inputs, which have tests of their own.
"""

import math
from collections import Counter, defaultdict
from dataclasses import dataclass
from itertools import groupby
from types import SimpleNamespace

import numpy as np
import pandas as pd

from waypost.cases.market.calendar import month_profiles
from waypost.cases.market.records import CLASSES, SOURCES, STATUSES
from waypost.cases.market.settings import Levers
from waypost.cases.market.timeline import build_months, build_outlooks

FUELS, VARIABLE = ("coal", "gas", "other"), ("wind", "solar")
TRACE, SHORT = 0.01, 0.5
FIRMNESS = {"coal": 1, "gas": 1, "other": 1, "battery": 0.5}


@dataclass(eq=False)
class Bidder:
    technology: SimpleNamespace
    factor: float
    pooled: bool
    earned: float = 0.0
    offered: float = 0.0
    emitted: float = 0.0

    @property
    def utilisation(self):
        low, high = self.technology.lower_factor, self.technology.upper_factor
        return min(max(self.earned / self.offered, low), high) if self.offered else high


def clear_round(offers, load, quota=0.0):
    """Offers are (sort key, bid, MW, is renewable). Returns each one's MW, the price and the shortfall."""
    taken, price = [0.0] * len(offers), 0.0
    order = sorted(range(len(offers)), key=lambda i: offers[i][0])
    tiers = [list(tier) for _, tier in groupby(order, key=lambda i: offers[i][0])]
    renewable = [tier for tier in tiers if offers[tier[0]][3]]
    for wanted, open_tiers in (quota, renewable), (load - quota, tiers):
        for tier in open_tiers:
            spare = sum(offers[i][2] - taken[i] for i in tier)
            if spare > 0 and wanted > 0:
                for i in tier:
                    taken[i] += (offers[i][2] - taken[i]) * min(1, wanted / spare)
                wanted -= min(wanted, spare)
    for tier in tiers:
        if sum(taken[i] for i in tier) > TRACE:
            price = max(price, offers[tier[0]][1])
    return taken, price, wanted


def shave(load, floor, mw, energy, steps):
    """Spend `energy` (MW times rounds) on the top of `load`, blending two neighbours on a grid of levels."""
    levels = np.linspace(floor, max(load.max(), floor), steps + 1)
    plans = [np.clip(load - level, 0, mw) for level in levels]
    low = max([k for k in range(steps) if plans[k].sum() > energy], default=0)
    more, less = plans[low].sum(), plans[low + 1].sum()
    blend = min(1, (energy - less) / (more - less)) if more > less else 0
    level = blend * levels[low] + (1 - blend) * levels[low + 1]
    return blend * plans[low] + (1 - blend) * plans[low + 1], load > level + TRACE


class Oracle:
    def __init__(self, market, scenario=None, every_round=False):
        self.market, self.case, self.every_round = market, market.case, every_round
        self.rules, self.window = market.case.settings.market, market.options.window
        self.nominal = {name: space.nominal for name, space in market.spaces.items()}
        self.future = self.nominal | dict(scenario or {})
        self.months = build_months(self.case)
        self.outlooks = dict(zip(self.case.outlooks, build_outlooks(self.case, len(self.months)), strict=True))
        self.weather = month_profiles(self.case.profiles)
        self.technologies = [
            SimpleNamespace(**row | {"source": SOURCES[row["source"]]})
            for row in self.case.technologies.to_dict("records")
        ]
        self.units = list(self.case.fleet.itertuples())
        self.candidates = list(self.case.investment.itertuples()) if market.investment else []
        self.bidders, self.orders, self.earnings = {}, [], defaultdict(float)
        self.levers = dict.fromkeys(Levers.model_fields, 0.0)
        self.learning, self.gain = {}, defaultdict(float)

    def run(self, plan):
        """The indicators by year."""
        first, base, start = self.case.first_year, self.case.settings.base_year, self.case.settings.scenario_start
        actions, self.years = dict(zip(self.market.years[:-1], plan, strict=True)), {}
        for year in range(first, self.market.years[-1]):
            self.s = self.future if year >= start else self.nominal
            if year in actions:
                codes = self.market.menu[actions[year]].codes(self.market.problem.lasting)
                self.levers |= {name: code for name, code in codes.items() if not math.isnan(code)}
            if year <= base:
                self.learning[year] = (1 - self.nominal["learning_curve"] / 100) ** (year - base)
            else:
                rate = self.s["learning_curve"] / 100 * (1 + self.levers["learning_boost"] / 100)
                gain = self.s["technological_improvement"] / 100 * (1 + self.levers["improvement_boost"] / 100)
                self.learning[year], self.gain[year] = self.learning[year - 1] * (1 - rate), self.gain[year - 1] + gain
            self.year, self.sums = year, Counter()
            january = self.months[12 * (year - first)]
            self.index, self.cpi = (
                january["cpi"] * (1 + self.s[name] / 100) ** january["years_past_cpi"]
                for name in ("annual_inflation", "annual_cpi")
            )
            if start <= year:
                self.invest()
            for m in range(12 * (year - first), 12 * (year - first + 1)):
                self.trade(m)
            self.years[year] = self.indicators()
        return pd.DataFrame(self.years).T

    def change(self, kind, technology):
        return 1 + self.s.get(f"{kind}_change_{technology.group}", 0) / 100

    def availability(self, technology, vintage):
        gain = self.gain[vintage] if technology.source in VARIABLE else 0
        return min(technology.availability + technology.improvement_weight * gain, technology.best_availability)

    def price(self, technology, vintage, month):
        gas = month["gas_price"] * (1 + self.s["gas_price_change"] / 100)
        price = (technology.base_price + technology.gas_gj_per_mwh * gas) * self.change("price", technology)
        return price * (self.learning[vintage] if technology.source in VARIABLE else 1)

    def assemble(self, m):
        """The bidders in a market, and totals of the rest."""
        s, month, first = self.s, self.months[m], self.case.first_year
        now, start = 12 * (first - 1970) + m, 12 * (self.case.settings.scenario_start - 1970)
        fleet = SimpleNamespace(off=Counter(), off_emitted=0, hydro=0, storage=0, stations=0, trading=0, leaving=0)
        plant = defaultdict(list)

        def enlist(key, technology, factor, market, mw, vintage, mwh):
            pooled = technology.source == "battery" or (technology.source == "hydro" and key[0] == "scheduled")
            key = (technology.technology, factor, *(() if pooled else key))
            bidder = self.bidders.setdefault(key, Bidder(technology, factor, pooled))
            bidder.market = "pool" if pooled else market
            plant[bidder].append((mw, self.price(technology, vintage, month)))
            fleet.storage += mwh

        for unit in self.units:
            technology, kind, status = (
                self.technologies[unit.technology],
                CLASSES[unit.dispatch_class],
                STATUSES[unit.status],
            )
            closes = unit.closes
            if technology.source == "coal" and closes > start:
                closes = max(start, closes + 12 * s["retirement_shift"])
            if not unit.opens <= now < closes or (status == "announced" and not s["include_announced"]):
                continue
            prefix = kind.replace("-", "_")
            market = "secondary" if kind == "semi-scheduled" and self.levers["secondary_market"] else None
            market = market or s.get(f"{prefix}_market", "primary")
            scale = self.change("capacity", technology)
            trades = market != "none" and unit.capacity_mw * scale >= s[f"{prefix}_min_capacity"]
            fleet.stations, fleet.trading = fleet.stations + 1, fleet.trading + trades
            pieces = s["rollout_period"] if status != "existing" and unit.opens >= start else 1
            for opens in range(unit.opens, min(now + 1, unit.opens + 12 * pieces), 12):
                vintage = max(1970 + opens // 12, first)
                mw = unit.capacity_mw / pieces * self.availability(technology, vintage) * scale
                fleet.hydro += mw / scale * (technology.source == "hydro")
                if trades:
                    which = vintage if technology.source in VARIABLE else unit.Index if kind == "scheduled" else 0
                    mwh = unit.storage_mwh * scale / pieces
                    enlist((kind, which), technology, unit.emission_factor, market, mw, vintage, mwh)
                    if 1970 + closes // 12 <= self.year + self.rules.notice_years:
                        fleet.leaving += mw * FIRMNESS.get(technology.source, 0)
                else:
                    fleet.off[technology.source] += mw
                    fleet.off_emitted += mw * unit.emission_factor * (technology.source in FUELS)
        for candidate, opens, mw in self.orders:
            technology = self.technologies[candidate.technology]
            if opens > self.year:
                fleet.leaving -= mw * technology.availability * FIRMNESS.get(technology.source, 0)
            elif self.year < opens + candidate.life_years:
                available, mwh = mw * self.availability(technology, opens), mw * candidate.storage_hours
                enlist(("entrant",), technology, technology.emission_factor, "primary", available, opens, mwh)

        for bidder, parts in plant.items():
            bidder.mw = sum(mw for mw, _ in parts)
            price = parts[0][1] if len({price for _, price in parts}) == 1 else sum(a * b for a, b in parts) / bidder.mw
            bidder.subsidy = price * self.levers["offer_subsidy"] / 100 * (bidder.technology.source in VARIABLE)
            bidder.base = price - bidder.subsidy
        return list(plant), fleet

    def revise(self, bidders):
        for bidder in bidders:
            bidder.paid = bidder.subsidy / bidder.utilisation
            bid = min(self.rules.price_cap, bidder.base / bidder.utilisation + self.tax * bidder.factor)
            bidder.bid = float(np.float32(bid))  # or rounding error would break ties between like stations for good

    def book(self, bidder, available, mw):
        """Record one round of one bidder."""
        energy = mw * self.window
        bidder.earned += energy * bidder.bid * self.index / bidder.mw
        bidder.offered += available * self.window * bidder.bid * self.index / bidder.mw
        bidder.emitted += energy * bidder.factor
        self.sums[bidder.technology.source] += energy
        self.sums["secondary" if bidder.market == "secondary" else "primary"] += energy
        self.sums["subsidy"] += energy * bidder.paid

    def clear(self, bidders, loads, quotas, targeted):
        """The price and the shortfall of each round."""
        prices, shortfalls = [], []
        for t, (load, quota) in enumerate(zip(loads.tolist(), quotas.tolist(), strict=True)):
            if self.every_round:
                self.revise(bidders)
            offers = []
            for b in bidders:
                fuelled = b.technology.source in FUELS
                key = (b.factor * self.levers["dispatch_order"], b.bid, targeted and fuelled)
                offers.append((key, b.bid, b.available[t], targeted and not fuelled))
            taken, price, shortfall = clear_round(offers, load, quota)
            for bidder, mw in zip(bidders, taken, strict=True):
                self.book(bidder, bidder.available[t], mw)
            prices.append(price)
            shortfalls.append(shortfall)
        return np.array(prices), np.array(shortfalls)

    def count_short(self, name, gap, days):
        self.sums[f"{name}_mwh"] += gap.sum() * self.window
        self.sums[f"{name}_hours"] += (gap > SHORT).sum() * self.window
        self.sums[f"{name}_days"] += (gap > SHORT).reshape(days, -1).any(axis=1).sum()
        self.sums[f"{name}_peak_mw"] = max(self.sums[f"{name}_peak_mw"], gap.max())

    def run_pool(self, pool, output, running, floor):
        for t in range(len(output)):
            if self.every_round:
                self.revise(pool)
            for bidder in pool:
                self.book(bidder, bidder.mw, output[t] * bidder.mw / sum(each.mw for each in pool))
                floor[t] = max(floor[t], bidder.bid * running[t])

    def batteries(self, residual, days, mw, mwh, headroom):
        out, into, running = [], [], []
        for day in residual.reshape(days, -1):
            pivot, kept = min(max(day.mean(), 0), headroom), self.rules.round_trip
            energy = min(np.clip(day - pivot, 0, mw).sum(), np.clip(pivot - day, 0, mw).sum() * kept, mwh / self.window)
            giving, above = shave(day, pivot, mw, energy, 16)
            out.append(giving), running.append(above), into.append(shave(-day, -pivot, mw, energy / kept, 16)[0])
        return np.concatenate(out), np.concatenate(into), np.concatenate(running)

    def trade(self, m):
        s, month, h, sums, rules = self.s, self.months[m], self.window, self.sums, self.rules
        days = self.weather[month["weather"]].shape[1]
        demand, wind, solar, rooftop = self.weather[month["weather"]].reshape(4, -1, round(2 * h)).mean(axis=2)
        bidders, fleet = self.assemble(m)
        limit = month["import_limit"]
        usual_imports = limit if limit < math.inf else 0
        inflow, flat = min(1, month["hydro"] / fleet.hydro) if fleet.hydro else 0, np.ones_like(demand)
        shapes = defaultdict(lambda: flat, wind=wind, solar=solar, hydro=flat * inflow)
        self.tax = self.levers["carbon_tax"] + month["carbon_price"] / self.index

        emitters = sorted(
            (b for b in bidders if b.technology.source in FUELS and b.emitted > 0), key=lambda b: -b.emitted
        )
        cut = emitters[: max(1, int(fleet.stations * self.levers["top_emitters"] / 100))]
        for bidder in self.bidders.values():
            bidder.emitted = 0.0
        for bidder in bidders:
            usable = 1 - self.levers["emitter_cut"] / 100 * (bidder in cut)
            bidder.available = (shapes[bidder.technology.source] * bidder.mw * usable).tolist()
        self.revise(bidders)

        use, saved = self.outlooks[s["consumption"]]["consumption"], self.outlooks[s["energy_efficiency"]]["efficiency"]
        demand = demand * month["demand"] * (use[m] - saved[m]) / (use[0] - saved[0])
        sectors = ("residential", "business") if s["rooftop_pv"] == "both" else (s["rooftop_pv"],)
        panels = month["rooftop"] + sum(self.outlooks[s["solar_uptake"]][sector][m] for sector in sectors)
        scale = next((self.change("capacity", each) for each in self.technologies if each.source == "solar"), 1)
        off = {source: mw * shapes[source] for source, mw in fleet.off.items() if source != "battery"}
        off["rooftop"] = rooftop * panels * rules.rooftop_yield * scale
        for source, output in off.items():
            sums[source] += output.sum() * h
            sums["off_market"] += output.sum() * h
        gross = demand + month["exports"]
        load = gross - sum(off.values())
        net, paid = np.maximum(load, 0), 0.0

        def among(market, *sources):
            return [b for b in bidders if b.market == market and b.technology.source in (sources or SOURCES)]

        bought = net
        if self.levers["secondary_market"] or "secondary" in (s["semi_scheduled_market"], s["non_scheduled_market"]):
            wanted = net * s["domestic_consumption"] / 100
            prices, gap = self.clear(among("secondary"), wanted, 0 * wanted, False)
            self.count_short("secondary_unmet", gap, days)
            load, bought, paid = load - (wanted - gap), net - (wanted - gap), prices @ (wanted - gap)

        renewable = sum((np.array(b.available) for b in among("primary", "hydro", *VARIABLE)), 0 * flat)
        fuelled = sum(b.available[0] for b in among("primary", *FUELS))
        reservoirs, floor = sum(b.mw for b in among("pool", "hydro")), 0 * flat
        steady = reservoirs * inflow * rules.run_of_river
        load = load - steady
        if pool := among("pool", "battery"):
            headroom = fuelled + usual_imports
            out, into, running = self.batteries(
                load - renewable, days, sum(b.mw for b in pool), fleet.storage, headroom
            )
            self.run_pool(pool, out, running, floor)
            load, sums["charging"] = load + into - out, sums["charging"] + into.sum() * h
        if pool := among("pool", "hydro"):
            out, running = shave(
                load - renewable, 0, reservoirs - steady, (reservoirs * inflow - steady) * len(load), 32
            )
            self.run_pool(pool, out + steady, running, floor)
            load = load - out

        target, quota = self.levers["renewable_target"] / 100, 0 * flat
        if target:
            left_to_fuel = np.maximum((1 - target) * gross - sum(fleet.off[fuel] for fuel in FUELS), 0)
            quota = np.clip(load - left_to_fuel, 0, renewable)
        prices, gap = self.clear(among("primary"), np.maximum(load, 0), quota, target > 0)
        prices, premium = np.maximum(prices, floor), 1 + s["import_price_factor"] / 100
        prices = np.where(gap > SHORT, np.minimum(prices * premium, rules.price_cap), prices)
        prices = np.where(gap - limit > SHORT, rules.price_cap, prices)
        self.count_short("unmet", np.maximum(gap - usual_imports, 0), days)

        emitted = sum(b.emitted for b in bidders) + fleet.off_emitted * month["hours"]
        real, cents, share = self.index / self.cpi, rules.loss_factor / 10, s["wholesale_tariff_contribution"] / 100
        rest = np.interp(
            month["joined"], [0, 1], [month["tariff_rest"], rules.long_run_price * cents * (1 / share - 1)]
        )
        sums.update(
            imports=np.minimum(gap, limit).sum() * h,
            unserved=np.maximum(gap - limit, 0).sum() * h,
            spilled=np.maximum(-load, 0).sum() * h,
            demand=demand.sum() * h,
            emitted=emitted,
            carbon_revenue=emitted * self.tax * real / 1e6,
            households=month["households"] / 12,
            wholesale_price=prices.mean() * real / 12,
            weighted_price_nominal=prices @ bought / bought.sum() * self.index / 12,
            tariff=((prices @ bought + paid) / net.sum() * real * cents + rest) * (1 + month["gst"]) / 12,
        )
        sums["active_stations"] = max(sums["active_stations"], fleet.trading)

        dearest = max((b.bid for b in among("primary", *FUELS)), default=0)
        ahead = load - renewable - fuelled + fleet.leaving
        cases = [ahead - limit > SHORT, ahead > SHORT, gap > SHORT]
        expected = np.select(cases, [rules.price_cap, min(dearest * premium, rules.price_cap), dearest], prices)
        self.watch(expected, days, shapes, month)

    def watch(self, prices, days, shapes, month):
        for candidate in self.candidates:
            technology = self.technologies[candidate.technology]
            if technology.source == "battery":
                earned = 0
                for day in prices.reshape(days, -1):
                    spread = max(day.max() - day.min() / self.rules.round_trip, 0)
                    earned += min(spread * candidate.storage_hours, np.maximum(day - day.mean(), 0).sum() * self.window)
            else:
                subsidy = self.levers["offer_subsidy"] / 100 * (technology.source in VARIABLE)
                cost = self.price(technology, self.year, month) * (1 - subsidy) / technology.upper_factor
                margin = np.maximum(prices - cost - self.tax * technology.emission_factor, 0)
                earned = margin @ shapes[technology.source] * self.window
            self.earnings[candidate.Index, self.year] += earned * self.availability(technology, self.year)

    def invest(self):
        s, year, last = self.s, self.year, self.years[self.year - 1]
        scale, rate = 1 + s["build_limit_change"] / 100, s["discount_rate"] / 100

        def output(candidate):
            technology = self.technologies[candidate.technology]
            return 8760 * self.availability(technology, year) * (technology.source in VARIABLE)

        supplied = last["primary_mwh"] + last["secondary_mwh"] + last["off_market_mwh"]
        gap = (self.levers["renewable_target"] / 100 - last["renewable_share"]) * supplied
        gap -= sum(output(candidate) * mw for candidate, opens, mw in self.orders if opens >= year)
        most = sum(output(candidate) * candidate.build_limit_mw * scale for candidate in self.candidates)
        for candidate in self.candidates:
            if year + candidate.lead_years > self.case.settings.end_year:
                continue
            technology = self.technologies[candidate.technology]
            earnings = (self.earnings[candidate.Index, year - 1] + self.earnings[candidate.Index, year - 2]) / 2
            learnt = (
                self.learning[year] / self.learning[self.case.settings.scenario_start]
            ) ** candidate.learning_weight
            capital = 1000 * candidate.capital_cost_per_kw * learnt
            capital *= 1 + s[f"capital_cost_change_{technology.technology}"] / 100
            grant = capital * self.levers["capital_grant"] / 100 * (technology.source not in FUELS)
            annuity = sum((1 + rate) ** -age for age in range(1, candidate.life_years + 1))
            cost = (capital - grant) / annuity + 1000 * candidate.fixed_cost_per_kw
            effort = np.clip(2 * (earnings / cost - 1), 0, 1)
            if output(candidate) and min(gap / most, 1) > effort:
                effort, grant = min(gap / most, 1), grant + max(cost - earnings, 0) * annuity
            if mw := effort * candidate.build_limit_mw * scale:
                self.orders.append((candidate, year + candidate.lead_years, mw))
                self.sums.update(built_mw=mw, subsidy=mw * grant)

    def indicators(self):
        sums = self.sums
        energies = [*SOURCES, "rooftop", "primary", "secondary", "off_market", "imports", "unserved", "charging"]
        row = {f"{name}_mwh": sums[name] for name in [*energies, "spilled", "demand"]}
        shorts = [f"{m}unmet_{unit}" for m in ("", "secondary_") for unit in ("mwh", "hours", "days", "peak_mw")]
        plain = "wholesale_price weighted_price_nominal tariff carbon_revenue households active_stations built_mw"
        row |= {name: sums[name] for name in [*shorts, *plain.split()]}
        renewable = sums["hydro"] + sums["wind"] + sums["solar"] + sums["rooftop"] - sums["spilled"]
        supplied = renewable + sums["coal"] + sums["gas"] + sums["imports"]
        emitted = sums["emitted"] + sums["imports"] * self.rules.import_t_per_mwh
        household = self.s["domestic_consumption"] / 100 * sums["demand"] / sums["households"]
        return row | {
            "renewable_share": renewable / supplied,
            "emissions": household * self.rules.loss_factor * emitted / (supplied + sums["other"]),
            "emissions_mt": emitted / 1e6,
            "local_emissions_mt": sums["emitted"] / 1e6,
            "household_kwh": 1000 * household,
            "policy_cost": sums["subsidy"] * self.index / self.cpi / 1e6,
            "wholesale_price_nominal": sums["wholesale_price"] * self.cpi,
            "tariff_nominal": sums["tariff"] * self.cpi,
        }
