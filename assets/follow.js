// Asks the server for news of this tab's workspace, and for a redraw once the page is out of date.
const BUSY_MS = 500, IDLE_MS = 1500;

export default function ({ data, parentElement, setTriggerValue }) {
  parentElement.following?.abort();  // that of the previous drawing
  if (data.empty) return;
  const following = (parentElement.following = new AbortController());
  let timer;

  async function ask() {
    clearTimeout(timer);
    const options = { headers: { "DynPred-Edition": data.edition }, signal: following.signal };
    const news = await fetch("dynpred-news", options).then(reply => reply.json()).catch(() => null);
    if (following.signal.aborted) return;
    if (news && news.stamp !== data.stamp) {
      following.abort();
      return setTriggerValue("outdated", true);
    }
    for (const bar of document.querySelectorAll(".dp-progress")) {
      const job = news?.jobs[bar.dataset.job];
      if (job) [bar.querySelector("progress").value, bar.querySelector("p").textContent] = job;
    }
    clearTimeout(timer);
    timer = setTimeout(ask, data.busy ? BUSY_MS : IDLE_MS);
  }

  // A hidden tab's timers may run only once a minute.
  document.addEventListener("visibilitychange", ask, { signal: following.signal });
  timer = setTimeout(ask, BUSY_MS);
  return () => following.abort();
}
