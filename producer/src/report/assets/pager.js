// Shows which part of a long list is in the document, in each of `places`, and turns its pages.

class Pager {
  constructor(places, size, whenEmpty) {
    Object.assign(this, { places, size, whenEmpty });
    for (const place of places) {
      const turns = ["first", "previous", "next", "last"].map((name) => button(name, null, sentence(name)));
      place.replaceChildren(Object.assign(make("p", "shown quiet"), { role: place === places[0] ? "status" : null }), ...turns);
    }
  }

  pageOf(index) {
    return Math.floor(index / this.size) + 1;
  }

  // Gives the nearest page that there is, and its items.
  show(items, wanted, turnTo) {
    const pages = Math.max(1, this.pageOf(items.length - 1));
    const page = Math.min(Math.max(wanted, 1), pages);
    const start = (page - 1) * this.size;
    const shown = items.slice(start, start + this.size);
    const range = `${count(start + 1)}–${count(start + shown.length)} of ${count(items.length)}`;
    for (const place of this.places) {
      place.hidden = pages === 1 && place !== this.places[0];
      place.querySelector(".shown").textContent = shown.length ? range : this.whenEmpty;
      for (const [name, other] of Object.entries({ first: 1, previous: page - 1, next: page + 1, last: pages })) {
        const leadsNowhere = other < 1 || other > pages || other === page;
        const onclick = () => leadsNowhere || turnTo(other);
        Object.assign(place.querySelector(`.${name}`), { hidden: pages === 1, ariaDisabled: String(leadsNowhere), onclick });
      }
    }
    return { page, shown };
  }
}
