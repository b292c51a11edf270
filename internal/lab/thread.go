//go:build linux

package lab

import (
	"runtime"

	"golang.org/x/sys/unix"
)

// onSpareThread runs work on a thread that ends with it, so work may change the thread's
// namespaces and privileges for good. Processes that work starts inherit them.
func onSpareThread(work func() error) error {
	result := make(chan error)
	go func() {
		runtime.LockOSThread()
		if unix.Gettid() != unix.Getpid() {
			result <- work()
			return
		}
		// The main thread never ends, and /proc/self describes it. Holding it forces another.
		defer runtime.UnlockOSThread()
		result <- onSpareThread(work)
	}()
	return <-result
}
