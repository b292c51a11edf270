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

// afterMarker passes on only what follows startMarker.
type afterMarker struct {
	to      io.Writer
	pending []byte
	started bool
}

func (a *afterMarker) Write(p []byte) (int, error) {
	if a.started {
		return a.to.Write(p)
	}
	a.pending = append(a.pending, p...)
	_, output, found := bytes.Cut(a.pending, []byte(startMarker))
	if !found {
		a.pending = a.pending[max(0, len(a.pending)-len(startMarker)):]
		return len(p), nil
	}
	a.started, a.pending = true, nil
	if len(output) == 0 {
		return len(p), nil
	}
	_, err := a.to.Write(output)
	return len(p), err
}
