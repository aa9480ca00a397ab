//! Which stores may reach a flag through a pointer that a closure has captured, where the closure
//! goes by ways that are not followed.

use super::aliases::Alias;
use super::contexts::HELPER;
use super::learning::SETTER;
use super::owners::Owners;
use super::pointers::{Distance, Source, Write};
use super::routine::Routine;
use super::state::Slot;
use super::survey::NodeId;
use super::value::Base;

impl Owners<'_> {
    /// The stores that fit `flag` in the code that may get what `user` has captured: what it or
    /// its callees hand out, and what is too long to follow.
    pub fn writes_of_closures(
        &mut self,
        user: NodeId,
        flag: Slot,
        distance: Distance,
    ) -> Vec<Alias> {
        /// Code that more than these refer to is no part of one closure's machinery.
        const FEW: usize = 4;
        const MOST_NODES: usize = 256;
        let (survey, mut aliases) = (self.survey, Vec::new());
        // The closure that fills a lazy variable is followed from its caller.
        let is_lazy =
            flag.base == Base::Zero && self.code.image.pointer_at(flag.offset as u64).is_some();
        if is_lazy || distance.is_none() {
            return aliases;
        }
        // Each comes with whether its callers are out of sight, and whether only tables and shims
        // lie on the way to it.
        let (mut found, mut next) = (vec![(user, false, true)], 0);
        while let Some(&(id, is_handed_out, is_near)) =
            found.get(next).filter(|_| next < MOST_NODES)
        {
            next += 1;
            let node = &survey.nodes[id];
            let is_small = node.instructions <= SETTER;
            for link in &node.links {
                let entry =
                    (link.to, is_handed_out || !link.is_call, id == user || is_near && is_small);
                if (id == user || survey.referrers[link.to].len() <= FEW) && !found.contains(&entry)
                {
                    found.push(entry);
                }
            }
            // Any code at all may write at no offset.
            let is_telling = distance != Some(0) || is_small;
            if node.is_data
                || !is_handed_out && (id == user || node.instructions <= HELPER)
                || !is_telling && !is_near
                || !self.has_access(id, distance, flag.size)
            {
                continue;
            }
            let may_be_capture = |(source, &own): (&Source, &Distance)| match source {
                Source::Field(_) => own == distance,
                Source::Argument(..) => own == distance && is_handed_out && is_telling,
                _ => false,
            };
            let fits = |write: &Write| {
                write.length == Some(flag.size.into()) && write.address.iter().any(may_be_capture)
            };
            let trace = self.trace(id);
            let stores = trace.writes.iter().filter(|it| it.1.iter().any(fits));
            let alias = |at| Alias { node: id, at, flag, distance: Some(0), is_hidden: true };
            aliases.extend(stores.map(|it| alias(*it.0)));
        }
        aliases
    }

    /// Whether `node` has an access of this offset and size, which is quicker to see than its trace.
    fn has_access(&mut self, node: NodeId, offset: Distance, size: u8) -> bool {
        let Owners { code, survey, shapes, .. } = self;
        let read = || {
            let routine = Routine::read(code, &survey.nameless, survey.nodes[node].address, false);
            let items = routine.iter().flat_map(|it| &it.body.items);
            items
                .filter_map(|it| it.meaning().memory)
                .map(|it| (it.offset.into(), it.size))
                .collect()
        };
        offset.is_some_and(|it| shapes.entry(node).or_insert_with(read).contains(&(it, size)))
    }
}
