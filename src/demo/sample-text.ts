/** What the demo evaluates by default, and what the seeded model is fitted to. */
export const sampleText: string = [
  'The kitchen has one order pad, and the waiter and the cook share it.',
  'The waiter writes the first order on the pad and calls out that it is there.',
  'The cook is still at the stove and has not read it.',
  'The waiter comes back, rubs out the first order, and writes the second in its place.',
  'When the cook at last turns to the pad, he reads the second order twice.',
  'Nothing breaks and nobody shouts, but one table is served the dinner of another.',
  'They could stop the waiter at the door until each order has been read, and then the room waits.',
  'They could have the cook copy each order to a pad of his own, and that takes his time.',
  'Or they could hang two pads on the wall, and let the waiter use the one that has been read.',
  'Then the waiter and the cook both keep moving, and each table gets the dinner that it ordered.',
].join('\n');

/** This is long enough for llama-perplexity, which needs two whole contexts. */
export const longText: string = sampleText.repeat(4);
