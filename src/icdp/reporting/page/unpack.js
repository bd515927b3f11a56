// The other half of packing.py.

/** The content of a packed <script> element, with each array as nested lists of numbers. */
async function unpack(id) {
  const text = atob(byId(id).textContent);
  const compressed = new Uint8Array(text.length).map((_, i) => text.charCodeAt(i));
  const stream = new Blob([compressed]).stream().pipeThrough(new DecompressionStream("deflate"));
  const bytes = new Uint8Array(await new Response(stream).arrayBuffer());
  const headerEnd = bytes.indexOf(0);
  const steps = fromPlanes(bytes.subarray(headerEnd + 1));
  let used = 0;
  return JSON.parse(new TextDecoder().decode(bytes.subarray(0, headerEnd)), (_, value) => {
    if (!value?.packed) return value;
    const size = value.packed.reduce((a, b) => a * b);
    used += size;
    return summed(steps.subarray(used - size, used), value.packed);
  });
}

function fromPlanes(planes) {
  const count = planes.length / 4;
  const byte = (plane, i) => planes[plane * count + i] << (8 * plane);
  const folded = (i) => byte(0, i) | byte(1, i) | byte(2, i) | byte(3, i);
  return new Int32Array(count).map((_, i) => (folded(i) >>> 1) ^ -(folded(i) & 1));
}

/** `steps` holds one column after another, each as differences in hundredths. */
function summed(steps, [length, ...rest]) {
  const totals = new Int32Array(rest.reduce((a, b) => a * b, 1));
  return Array.from({ length }, (_, row) => {
    const values = Array.from(totals, (_, column) => (totals[column] += steps[column * length + row]) / 100);
    if (rest.length < 2) return rest.length ? values : values[0];
    return Array.from({ length: rest[0] }, (_, i) => values.slice(i * rest[1], (i + 1) * rest[1]));
  });
}
