// Parses orders, and keeps an index of some of them.
const order = id => ({id, customer: `customer-${id % 5000}`, lines: [id % 7, id % 11, id % 13]});
const total = each => each.lines.reduce((sum, line) => sum + line, 0);
const index = new Map();
for (let turn = 0; turn < 600; turn++) {
  const text = JSON.stringify(Array.from({length: 5000}, (_, n) => order(5000 * turn + n)));
  const orders = JSON.parse(text).sort((one, other) => total(one) - total(other));
  for (const each of orders.slice(0, 700)) index.set(each.id, each);
}
