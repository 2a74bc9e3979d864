import type { BinaryName } from './engine.ts';

export interface Release {
  title: string;
  version: string;
  condaPackage: string;
  /** Where a person can get it. */
  installPage: string;
  /** How many folders deep the program lies in the makers' archive. */
  archiveDepth: number;
  /** The makers' archive for this machine, and the file that lists its SHA-256. */
  locate(version: string): Promise<{ archiveUrl: string; checksumsUrl: string }>;
}

export const RELEASES: Record<BinaryName, Release> = {
  temporal: {
    title: 'the Temporal CLI',
    version: '1.7.0',
    condaPackage: 'temporalio-cli',
    installPage: 'https://docs.temporal.io/cli',
    archiveDepth: 0,
    async locate(version) {
      const base = `https://github.com/temporalio/cli/releases/download/v${version}`;
      const arch = process.arch === 'x64' ? 'amd64' : process.arch;
      return {
        archiveUrl: `${base}/temporal_cli_${version}_${process.platform}_${arch}.tar.gz`,
        checksumsUrl: `${base}/checksums.txt`,
      };
    },
  },
  mongod: {
    title: 'MongoDB',
    version: '8.0.23',
    condaPackage: 'mongodb',
    installPage: 'https://www.mongodb.com/try/download/community',
    archiveDepth: 2,
    async locate(version) {
      // MongoDB has a build for each Linux distribution, and this library knows which one fits.
      const { MongoBinaryDownloadUrl } =
        await import('mongodb-memory-server-core/lib/util/MongoBinaryDownloadUrl.js');
      const { getOS } = await import('mongodb-memory-server-core/lib/util/getos/index.js');
      const build = { version, platform: process.platform, arch: process.arch, os: await getOS() };
      const archiveUrl = await new MongoBinaryDownloadUrl(build).getDownloadUrl();
      return { archiveUrl, checksumsUrl: `${archiveUrl}.sha256` };
    },
  },
};
