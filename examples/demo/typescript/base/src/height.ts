/** A height in metres, to one decimal place. */
export function height(metres: number): string {
  return `${metres.toFixed(1)} m`;
}
