//! The tables that compare ranks.

use std::cmp::Reverse;
use std::io;

use console::Style;
use rangemark_profile::{ProcessSummary, RankTime};

use super::grid::Caption;
use super::page::{Line, Page};
use crate::text::{bytes, count, counted, duration, printable};

impl<'a> Page<'a> {
    pub(super) fn ranks(&mut self) -> io::Result<()> {
        self.spreads()?;
        let columns = [("messages", 1), ("bytes", 2), ("mean size", 0)];
        self.section("Busiest pairs", &columns, &self.report.pairs, |_, pair| {
            let cells =
                vec![count(pair.messages), bytes(pair.bytes), bytes(pair.bytes / pair.messages)];
            (Caption::new(format!("rank {} → {}", pair.from, pair.to), ""), cells)
        })?;
        self.rank_times()
    }

    fn spreads(&mut self) -> io::Result<()> {
        #[rustfmt::skip]
        let columns = [
            ("ranks", 2), ("count", 3), ("bytes", 4), ("min", 0), ("mean", 1), ("max", 7),
            ("slowest", 6), ("imbalance", 5), ("GPU mean", 1), ("GPU max", 5), ("GPU slowest", 4),
        ];
        let spreads = &self.report.spreads;
        // A rank whose events were lost seems quick, and the one that has them all seems slow.
        let is_fair = self.report.profile.rank_times().all(|(_, rank)| rank.has_whole_totals);
        self.section("Time per rank", &columns, spreads, |page, &(label, spread)| {
            let ranks = Some(spread.ranks.to_string()).filter(|list| list.len() <= 12);
            let time = &spread.thread_total;
            let mut cells = vec![
                ranks.unwrap_or_else(|| counted(spread.ranks.count(), "rank")),
                count(spread.count),
                spread.bytes.map(bytes).unwrap_or_default(),
            ];
            cells.extend([time.min, time.mean(), time.max].map(duration));
            let blame =
                [format!("rank {}", time.slowest), format!("{:.0}%", time.imbalance() * 100.0)];
            cells.extend(if is_fair && time.max > 0 { blame } else { Default::default() });
            let gpu = &spread.gpu;
            let slowest = if is_fair { format!("rank {}", gpu.slowest) } else { String::new() };
            let on_gpu = [duration(gpu.mean()), duration(gpu.max), slowest];
            cells.extend(if gpu.max > 0 { on_gpu } else { Default::default() });
            (page.caption(label), cells)
        })?;
        if spreads.rows.iter().any(|(_, spread)| spread.total.sum != spread.thread_total.sum) {
            self.say("A rank's time is that of its busiest thread.", &Style::new().dim())?;
        }
        Ok(())
    }

    /// Of many ranks, shows those with the most and the least time outside MPI, and the mean.
    fn rank_times(&mut self) -> io::Result<()> {
        let mut ranks: Vec<_> = self.report.profile.rank_times().collect();
        let all: Vec<_> = ranks.iter().map(|(_, process)| process.time).collect();
        let mean = RankTime::mean(&all);
        let has_hosts = ranks.iter().any(|(_, process)| process.host != ranks[0].1.host);
        let (room, omitted) =
            (self.report.limits.others, ranks.len().saturating_sub(self.report.limits.others));
        if omitted > 0 {
            ranks.sort_by_key(|(_, process)| Reverse(process.time.outside()));
            ranks.drain(room.div_ceil(2)..room.div_ceil(2) + omitted);
        }
        let line = |(rank, process): (u32, &ProcessSummary)| {
            let host = if has_hosts { &*process.host } else { "" };
            self.rank_line(format!("rank {rank}"), &process.time, &mean, host)
        };
        let mut lines: Vec<_> = ranks.into_iter().map(line).collect();
        #[rustfmt::skip]
        let columns = [
            ("wall", 6), ("init+end", 3), ("outside MPI", 8), ("in MPI", 7), ("polling", 4),
            ("waiting", 6), ("transfer", 4), ("files", 4),
            ("MPI share", 5), ("", 1), ("host", 2),
        ];
        if omitted > 0 {
            self.has_omitted = true;
            let caption = Caption::new(format!("… {} more", count(omitted as u64)), "");
            lines.insert(room.div_ceil(2), (caption, vec![String::new(); columns.len()]));
        }
        if all.len() > 2 {
            lines.push(self.rank_line("mean".to_owned(), &mean, &mean, ""));
        }
        self.grid("Ranks", &columns, lines, 0)
    }

    /// Leaves out the parts that no rank has, which are those that the `mean` has not.
    fn rank_line(&self, name: String, time: &RankTime, mean: &RankTime, host: &str) -> Line<'a> {
        let part = |part: fn(&RankTime) -> u64| {
            if part(mean) > 0 { duration(part(time)) } else { String::new() }
        };
        let mut cells = vec![duration(time.wall), part(|time| time.wall - time.active())];
        cells.extend(match mean.outside() < mean.wall {
            true => [
                duration(time.outside()),
                duration(time.mpi),
                part(|time| time.polling),
                time.waiting.map(duration).unwrap_or_default(),
                time.transfer().map(duration).unwrap_or_default(),
                part(|time| time.files),
                format!("{:.1}%", time.mpi_share() * 100.0),
                self.bar(time.mpi_share(), time.mpi_share()),
            ],
            false => Default::default(),
        });
        cells.push(printable(host).into_owned());
        (Caption::new(name, ""), cells)
    }
}
