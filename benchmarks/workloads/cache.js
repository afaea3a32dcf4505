// Keeps 80 MiB of arrays on the heap and 80 MiB of Buffers beside it.
const entries = [];
for (let i = 0; i < 80; i++) entries.push(new Array(1 << 17).fill(0.5), Buffer.alloc(1 << 20, i));
setTimeout(() => console.log(entries.length), 500);
