package ssh

import (
	"bytes"
	"io"
	"strings"
	"sync"

	"github.com/slipway-k8s/slipway/internal/redact"
)

const tailBytes = 64 << 10

// tail keeps the end of what is written to it, from any goroutine.
type tail struct {
	mu   sync.Mutex
	data []byte
}

func (t *tail) Write(p []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.data = append(t.data, p...)
	t.data = t.data[max(0, len(t.data)-tailBytes):]
	return len(p), nil
}

func (t *tail) String() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return redact.Text(strings.TrimSpace(string(t.data)))
}

// afterMarker passes on only what follows startMarker's line.
type afterMarker struct {
	to io.Writer
	// group receives the command's process group once it has started.
	group   chan string
	started bool
	// before is the end of what the login printed. It explains a command that never started.
	before []byte
}

func newAfterMarker(to io.Writer) *afterMarker {
	return &afterMarker{to: to, group: make(chan string, 1)}
}

func (a *afterMarker) Write(p []byte) (int, error) {
	if a.started {
		return a.to.Write(p)
	}
	a.before = append(a.before, p...)
	_, line, _ := bytes.Cut(a.before, []byte(startMarker))
	group, output, found := bytes.Cut(line, []byte("\n"))
	if !found {
		a.before = a.before[max(0, len(a.before)-tailBytes):]
		return len(p), nil
	}
	a.started, a.before = true, nil
	a.group <- string(group)
	if len(output) == 0 {
		return len(p), nil
	}
	_, err := a.to.Write(output)
	return len(p), err
}
