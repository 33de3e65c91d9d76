// Seeded models of other architectures, written in the formats that llama.cpp and whisper.cpp load.
import { uniformFloat32 } from 'pure-rand/distribution/uniformFloat32';
import { xoroshiro128plus } from 'pure-rand/generator/xoroshiro128plus';
import { architectures } from '../../src/demo/architectures.js';
import { encodeGguf } from '../../src/weights/gguf-writer.js';
import { modelWith } from '../support/models.js';

const width = 64;
const count = (value) => ({ type: 'u32', value });
const generator = xoroshiro128plus(7);
generator.jump();

export function random(shape, spread = 3 / Math.sqrt(shape[0]), mean = 0) {
  const length = shape.reduce((total, extent) => total * extent);
  const data = Float32Array.from(
    { length },
    () => mean + spread * (uniformFloat32(generator) - 0.5),
  );
  return { shape, data };
}

/** Heads of 32, which is the least that a quantized KV cache takes. */
export const denseModel = () =>
  modelWith({
    metadata: { 'llama.attention.head_count': count(2), 'llama.attention.head_count_kv': count(1) },
  });

export const expertsModel = () => encodeGguf(architectures.moe(1));

const integers = (...values) => Buffer.from(Int32Array.from(values).buffer);

/** One layer each way. whisper.cpp takes matrices as F16, and all else as F32. */
export function whisperModel() {
  const [vocabulary, audioContext, textContext, mels, bins] = [51_864, 100, 32, 80, 201];
  const parts = [
    integers(0x67676d6c, vocabulary, audioContext, width, 2, 1, textContext, width, 2, 1, mels, 1),
    integers(mels, bins),
    Buffer.from(random([bins, mels], 0.02, 0.01).data.buffer),
    // It needs a space, and makes up the other tokens' names.
    integers(1, 1),
    Buffer.from(' '),
  ];
  const add = (name, { shape, data }) => {
    const type = data instanceof Uint16Array ? 1 : 0;
    parts.push(
      integers(shape.length, name.length, type, ...shape),
      Buffer.from(name),
      Buffer.from(data.buffer),
    );
  };
  // Magnitudes from 1/16 to 1/4, with either sign.
  const matrix = (...shape) => ({
    shape,
    data: Uint16Array.from(
      random(shape, 0x1000).data,
      (value) => 0x2c00 + Math.abs(value) + (value < 0 ? 0x8000 : 0),
    ),
  });
  const norm = (name) => {
    add(`${name}.weight`, random([width], 0.2, 1));
    add(`${name}.bias`, random([width]));
  };
  const linear = (name, from = width, to = width) => {
    add(`${name}.weight`, matrix(from, to));
    if (!name.endsWith('key')) add(`${name}.bias`, random([to]));
  };
  const block = (name, attentions) => {
    for (const attention of attentions) {
      norm(`${name}.${attention}_ln`);
      for (const part of ['query', 'key', 'value', 'out']) linear(`${name}.${attention}.${part}`);
    }
    norm(`${name}.mlp_ln`);
    linear(`${name}.mlp.0`, width, 4 * width);
    linear(`${name}.mlp.2`, 4 * width, width);
  };

  add('encoder.positional_embedding', random([width, audioContext], 1));
  for (const [name, from] of [
    ['conv1', mels],
    ['conv2', width],
  ]) {
    add(`encoder.${name}.weight`, matrix(3, from, width));
    add(`encoder.${name}.bias`, random([1, width], 0.1));
  }
  block('encoder.blocks.0', ['attn']);
  norm('encoder.ln_post');
  add('decoder.positional_embedding', random([width, textContext], 4));
  add('decoder.token_embedding.weight', matrix(width, vocabulary));
  block('decoder.blocks.0', ['attn', 'cross_attn']);
  norm('decoder.ln');
  return Buffer.concat(parts);
}

/** Two seconds of a rising tone, as a 16 kHz WAV file. */
export function tone() {
  const samples = Int16Array.from({ length: 32_000 }, (_, i) => 9000 * Math.sin((i * i) / 60_000));
  const [size, text] = [samples.byteLength, Buffer.from];
  const format = [text('WAVEfmt '), integers(16, 0x10001, 16_000, 32_000, 0x100002)];
  return Buffer.concat([
    text('RIFF'),
    integers(36 + size),
    ...format,
    text('data'),
    integers(size),
    Buffer.from(samples.buffer),
  ]);
}
