import { expect, test } from '@jest/globals';
import { openTab } from '../dashboard/browser.ts';
import { admin } from '../support/steadyhook.ts';

test('the reference calls the API from a browser, within its content security policy', async () => {
  const { headers } = await fetch(`${admin.url}/docs`);
  expect(headers.get('content-security-policy')).toContain("default-src 'none'; script-src 'self';");

  const { page, complaints } = await openTab(`${admin.url}/docs/`);
  await page.getByText('Authentication', { exact: true }).first().click();
  await page.getByPlaceholder('api-token').first().fill(admin.key);
  await page.getByRole('button', { name: 'SET' }).first().click();
  await page.locator('#link-get-me').click();
  const [reply] = await Promise.all([
    page.waitForResponse(`${admin.url}/api/v1/me`),
    page.getByRole('button', { name: 'TRY' }).click(),
  ]);
  expect(await reply.json()).toMatchObject({ kind: 'admin' });
  expect(complaints).toEqual([]);
});
