// `npm test`: install what is missing, build, lint, and test. Arguments other than --yes go to vitest.
import { installDependencies } from './setup/dependencies.mjs';
import { installPrograms } from './setup/install-programs.mjs';
import { addServersToPath, TEST_PROGRAMS } from './setup/programs.mjs';
import { run } from './setup/run.mjs';

addServersToPath();
installDependencies();
await installPrograms(TEST_PROGRAMS);
// The build is also the strict type check.
run('npm', 'run', '--silent', 'build');
run('npm', 'run', '--silent', 'lint');
run('node_modules/.bin/vitest', 'run', ...process.argv.slice(2).filter((argument) => argument !== '--yes'));
