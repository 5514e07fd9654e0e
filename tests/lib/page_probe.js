// Appended to an HTML report: uses the page as a reader would, and records what it then shows.
{
  const all = selector => [...document.querySelectorAll(selector)];
  const texts = selector => all(selector).map(element => element.textContent.trim());
  const look = () => ({
    groups: texts(".threads details:not([hidden]) summary"),
    opened: texts(".threads details[open] summary"),
    flames: all(".graph div").map(box => box.title.replace("\n", ": ")),
    matches: document.getElementById("matches").value,
  });
  const type = text => {
    const input = document.getElementById("search");
    input.value = text;
    input.dispatchEvent(new Event("input"));
  };
  const click = element => element?.dispatchEvent(new MouseEvent("click"));

  const seen = {
    title: document.title,
    processes: all("article").length,
    findings: texts(".card"),
    cycles: all(".diagrams svg").map(svg => [...svg.querySelectorAll("g.cycle title")]
      .map(title => title.textContent.split("\n")[0])).filter(names => names.length),
    foreign: all("img, link, iframe, [src], [href]").length,
    start: look(),
  };
  click(all(".graph div").find(box => box.title.startsWith("Locks.writeSlowly")));
  seen.zoomed = look();
  click(all(".diagrams g.owner").find(node => node.textContent.includes("auditor")));
  seen.followed = look();
  type("SHOPPER-11");
  seen.searched = look();
  seen.errors = window.errors;
  const bytes = new TextEncoder().encode(JSON.stringify(seen));
  document.body.dataset.seen = btoa(Array.from(bytes, byte => String.fromCharCode(byte)).join(""));
}
