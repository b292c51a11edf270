package shelf

import (
	"sync"

	"github.com/slipway-k8s/slipway/internal/image"
)

// meter adds up the bytes of parallel transfers.
type meter struct {
	mutex       sync.Mutex
	done, total int64
	report      func(done, total int64)
}

func (m *meter) expect(blobs []image.Blob) {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	for _, blob := range blobs {
		m.total += blob.Size
	}
}

func (m *meter) add(bytes int64) {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	m.done += bytes
	if m.report != nil {
		m.report(m.done, m.total)
	}
}

func (m *meter) Write(p []byte) (int, error) {
	m.add(int64(len(p)))
	return len(p), nil
}
