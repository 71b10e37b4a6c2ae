export interface HeightOptions {
  inFeet?: boolean;
}

/** A height that is given in metres, to one decimal place. */
export function height(metres: number, options: HeightOptions = {}): string {
  return options.inFeet ? `${(metres / 0.3048).toFixed(1)} ft` : `${metres.toFixed(1)} m`;
}
