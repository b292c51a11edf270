package lock

// WorkFile is there because a command can outlive the run that started it. Each one that changes
// a host shares a lock on it, and the next run waits for that lock before it looks at the host.
const WorkFile = "/run/slipway-work.lock"

// Working wraps a command that changes the host.
func Working(args ...string) []string {
	return append([]string{"flock", "-s", WorkFile}, args...)
}

// AwaitWork is shell code that returns once no command from Working is running.
const AwaitWork = `[ ! -e ` + WorkFile + ` ] || flock ` + WorkFile + ` true`
