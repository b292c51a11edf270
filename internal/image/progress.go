package image

import (
	"context"
	"sync"
)

// progress passes on the byte counts of parallel jobs one at a time.
type progress struct {
	mutex  sync.Mutex
	report func(name string, done, total int64)
}

// meter counts the bytes written to it. It fails once its context ends, which stops the copy it is part of.
type meter struct {
	ctx         context.Context
	progress    *progress
	name        string
	done, total int64
}

func (p *progress) start(ctx context.Context, name string, total int64) *meter {
	return &meter{ctx: ctx, progress: p, name: name, total: total}
}

func (m *meter) Write(data []byte) (int, error) {
	m.done += int64(len(data))
	// Only finish may report completion: the bytes have yet to be verified.
	if m.done != m.total {
		m.tell()
	}
	return len(data), m.ctx.Err()
}

func (m *meter) finish() {
	m.total = m.done
	m.tell()
}

func (m *meter) tell() {
	if m.progress.report == nil {
		return
	}
	m.progress.mutex.Lock()
	defer m.progress.mutex.Unlock()
	m.progress.report(m.name, m.done, m.total)
}

// unreported is a meter that only heeds the context.
func unreported(ctx context.Context) *meter { return new(progress).start(ctx, "", 0) }
