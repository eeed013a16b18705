export function TintLegend() {
  return (
    <p class="help tint-legend">
      Likely
      <span aria-hidden="true">
        {[0, 1, 2, 3, 4].map((shade) => (
          <i key={shade} class={`tint-${shade}`} />
        ))}
      </span>
      unlikely
    </p>
  );
}
