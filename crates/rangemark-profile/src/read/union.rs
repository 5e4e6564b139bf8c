//! The time in which at least one of some calls was open.
//!
//! It is worked out from their ends, since an async call is known to have ended only some time after.

/// Of more pieces than this, the earlier half is kept as one.
const MOST_PIECES: usize = 4096;

#[derive(Debug, Default)]
pub(crate) struct Union {
    open: usize,
    /// What the calls have covered that ended while others were open, in order.
    pieces: Vec<Piece>,
}

#[derive(Clone, Copy, Debug)]
struct Piece {
    start: u64,
    end: u64,
    /// How much of it no call has covered, which is nothing unless it stands for many.
    gaps: u64,
}

impl Union {
    #[inline]
    pub(crate) fn open(&mut self) {
        self.open += 1;
    }

    /// Takes in a call that lasted for `span`, if any of it counts. It gives the time that is now
    /// certain, and that it then forgets.
    #[inline]
    pub(crate) fn close(&mut self, span: Option<(u64, u64)>) -> u64 {
        self.open = self.open.saturating_sub(1);
        if self.open == 0 && self.pieces.is_empty() {
            return span.map_or(0, |(start, end)| end - start);
        }
        span.into_iter().for_each(|(start, end)| self.insert(Piece { start, end, gaps: 0 }));
        if self.open > 0 { 0 } else { self.pieces.drain(..).map(Piece::covered).sum() }
    }

    pub(crate) fn merge(&mut self, other: Self) {
        self.open += other.open;
        other.pieces.into_iter().for_each(|piece| self.insert(piece));
    }

    fn insert(&mut self, new: Piece) {
        // Calls end nearly in order, so the search begins at the back.
        let last =
            self.pieces.iter().rposition(|piece| piece.start <= new.end).map_or(0, |at| at + 1);
        let before = self.pieces[..last].iter().rposition(|piece| piece.end < new.start);
        let first = before.map_or(0, |at| at + 1);
        let joined = self.pieces[first..last].iter().fold(new, |joined, old| {
            let (start, end) = (joined.start.min(old.start), joined.end.max(old.end));
            Piece { start, end, gaps: joined.gaps + old.gaps_outside(new) }
        });
        match first == self.pieces.len() {
            true => self.pieces.push(joined),
            false => _ = self.pieces.splice(first..last, [joined]),
        }
        if self.pieces.len() > MOST_PIECES {
            let (start, end) = (self.pieces[0].start, self.pieces[MOST_PIECES / 2 - 1].end);
            let covered: u64 = self.pieces.drain(..MOST_PIECES / 2).map(Piece::covered).sum();
            self.pieces.insert(0, Piece { start, end, gaps: end - start - covered });
        }
    }
}

impl Piece {
    fn length(self) -> u64 {
        self.end - self.start
    }

    /// Its gaps that `other` does not cover. Where they lie is not known, so they are taken to be
    /// spread evenly.
    fn gaps_outside(self, other: Self) -> u64 {
        if self.gaps == 0 {
            return 0;
        }
        let outside = other.start.saturating_sub(self.start) + self.end.saturating_sub(other.end);
        (u128::from(self.gaps) * u128::from(outside) / u128::from(self.length().max(1))) as u64
    }

    fn covered(self) -> u64 {
        self.length().saturating_sub(self.gaps)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_agrees_with_counting_each_instant_however_late_the_ends_come() {
        let mut random = fastrand::Rng::with_seed(5);
        for (calls, longest) in [(1, 5), (30, 40), (300, 9), (9000, 2)] {
            let mut covered = vec![false; 40 * calls];
            let mut steps = Vec::new();
            for _ in 0..calls {
                let start = random.usize(..covered.len() - longest);
                let end = start + random.usize(..=longest);
                covered[start..end].fill(true);
                steps.extend([
                    (start, None),
                    (end + random.usize(..50), Some((start as u64, end as u64))),
                ]);
            }
            // One more call, of no length, is seen to end only after all the others.
            steps.extend([(0, None), (usize::MAX, Some((0, 0)))]);
            steps.sort_unstable();
            let (mut union, mut sum) = (Union::default(), 0);
            for (_, ended) in steps {
                match ended {
                    None => union.open(),
                    span => sum += union.close(span),
                }
            }
            assert_eq!(sum, covered.iter().filter(|&&is_covered| is_covered).count() as u64);
        }
    }
}
