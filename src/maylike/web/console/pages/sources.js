// The experts and the other sources of an entry or a score, in words.

import { sentence } from "../format.js";

const SOURCES = new Map([
  ["revisits", ["Revisits", "What the visitor has already looked at"]],
  ["transitions", ["Transitions", "What people tend to view next"]],
  ["covisits", ["Co-visits", "What the same people also viewed"]],
  ["second_hop", ["Second hop", "Co-visits of co-visits"]],
  ["sessions", ["Similar sessions", "What visitors with a like history viewed"]],
  ["embedding", ["Embedding", "Neighbours of the items viewed"]],
  ["taste", ["Recent taste", "Near the mean of the latest items viewed"]],
  ["sequence", ["Sequence model", "A network's guess at the next item"]],
  ["attributes", ["Shared attributes", "Items described alike"]],
  ["journeys", ["Journeys", "What people want after a search or a booking"]],
  ["places", ["Places", "Popular with a city's residents or visitors"]],
  ["popularity", ["Popularity", "Popular everywhere lately"]],
  ["static", ["Static arm", "The same list for all, in an experiment"]],
  ["filler", ["Filler", "Fills a list that the experts left short"]],
  ["pin", ["Pins", "Put in a slot by the policy"]],
  ["pool", ["All experts, pooled"]],
  ["list", ["Behaviour in lists"]],
]);

export const RULE = "rule:";
export const sourceName = (source) =>
  source.startsWith(RULE)
    ? `Rule ${source.slice(RULE.length)}`
    : (SOURCES.get(source)?.[0] ?? sentence(source));
export const sourceMeaning = (source) => SOURCES.get(source)?.[1];
