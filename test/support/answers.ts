/** An error answer as one line, such as `422 VALIDATION_FAILED url`, so that tables of them read well. */
export async function refusal(call) {
  const { status, json } = await call;
  return [status, json?.code, json?.field].filter(Boolean).join(' ');
}

export const invalid = (field) => `422 VALIDATION_FAILED ${field}`;

export const idsOf = ({ data }) => data.map(({ id }) => id);

/** Follows a list's cursors to its end. `between` runs after each page. */
export async function pagesOf(api, path, between = async () => {}) {
  const pages = [];
  for (let cursor = ''; cursor !== null; cursor = pages.at(-1).next_cursor) {
    pages.push(await api.get(`${path}&cursor=${cursor}`));
    await between();
  }
  return pages;
}
