package shelf

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/slipway-k8s/slipway/internal/addon"
	"github.com/slipway-k8s/slipway/internal/agent/protocol"
	"github.com/slipway-k8s/slipway/internal/image"
	"github.com/slipway-k8s/slipway/pkg/bootstrap"
	"github.com/slipway-k8s/slipway/pkg/checker"
)

const listBlobs = "ls -A " + protocol.StateDir + "/blobs"

// sentBy returns the bytes that a call uploads.
func sentBy(s Shelf, call func(Shelf)) (sent int64) {
	s.Progress = func(done, total int64) {
		if total != 0 {
			sent = done
		}
	}
	call(s)
	return sent
}

func sizeOf(blobs ...image.Blob) (size int64) {
	for _, blob := range blobs {
		size += blob.Size
	}
	return size
}

func TestMastersHoldBundlesAndServeThemToContainerd(t *testing.T) {
	u, s, ctx := newUpstream(t), newSite(t), t.Context()
	const footprint = "find /etc /opt /usr/local /var/lib -xdev ! -path '/var/lib/systemd/*' | sort"
	blank := map[*checker.Host]string{s.second: s.sh(s.second, footprint), s.worker: s.sh(s.worker, footprint)}
	for _, master := range s.shelf.Masters {
		check(s.setup.SyncAgent(ctx, master, s.masters()))
	}
	s.startContainerd(s.worker)
	stock := func(t *testing.T, ref addon.Ref) int64 {
		return sentBy(s.shelf, func(shelf Shelf) { equal(t, contentOf(ref), must(shelf.Stock(ctx, ref))) })
	}
	step := func(name string, run func(*testing.T)) {
		if !t.Run(name, func(t *testing.T) { s.Lab = s.For(t); run(t) }) {
			t.FailNow()
		}
	}
	pulls := func(t *testing.T, held image.BundleImage) {
		t.Helper()
		start := time.Now()
		if result := s.pull(held.Name); result.Code != 0 || !strings.Contains(result.Stdout, held.Parts[0].Digest) {
			t.Fatal(result)
		}
		t.Logf("the pull took %s", time.Since(start).Round(10*time.Millisecond))
	}
	var old, current image.Bundle

	step("an interrupted upload pins nothing and is cleared away", func(t *testing.T) {
		interrupted, interrupt := context.WithCancel(ctx)
		shelf := s.shelf
		shelf.Masters = shelf.Masters[:1]
		shelf.Progress = func(done, total int64) {
			if total != 0 && done > total/2 {
				interrupt()
			}
		}
		_, err := shelf.Stock(interrupted, earlier)
		equal(t, true, errors.Is(err, context.Canceled))
		equal(t, nil, pins(s.shelf))
		equal(t, nil, s.reread(s.first).Facts.Record.ImageSets)
		equal(t, false, s.sh(s.first, listBlobs) == "")
		check(s.shelf.Drop(ctx, addon.LocalPath))
		equal(t, "", s.sh(s.first, listBlobs))
	})

	step("only what a master lacks is sent", func(t *testing.T) {
		sent := stock(t, earlier)
		old = s.shelf.Record.Bundles[0]
		equal(t, 2*sizeOf(old.Blobs()...), sent)
		equal(t, 0, stock(t, earlier))
		sent = stock(t, later)
		current = s.shelf.Record.Bundles[0]
		equal(t, 2*(sizeOf(current.Blobs()...)-must(u.base.Size())), sent)
		equal(t, nil, s.shelf.Lacking(s.first))
		equal(t, []string{old.Digest, current.Digest}, s.reread(s.second).Facts.Record.ImageSets)
	})

	step("with no store and no upstream, two masters mend each other at once", func(t *testing.T) {
		u.down.Store(true)
		s.shelf.Store = newStore(t)
		equal(t, false, must(s.shelf.Check(ctx, later)))
		equal(t, 0, stock(t, later))

		config, layer := current.Images[0].Parts[0], current.Images[0].Parts[2]
		s.sh(s.first, "rm "+protocol.BlobPath(config.Digest))
		s.sh(s.second, "truncate -s 10 "+protocol.BlobPath(layer.Digest))
		alone := s.shelf
		alone.Sources = nil
		for _, master := range s.shelf.Masters {
			equal(t, []addon.Ref{later}, s.shelf.Lacking(s.reread(master)))
			equal(t, true, errors.Is(alone.Restock(ctx, master), image.ErrNotFound))
		}
		lost := map[*checker.Host]image.Blob{s.first: config, s.second: layer}
		check(onEach(s.shelf.Masters, func(master *checker.Host) (err error) {
			equal(t, lost[master].Size, sentBy(s.shelf, func(shelf Shelf) { err = shelf.Restock(ctx, master) }))
			equal(t, nil, s.shelf.Lacking(s.reread(master)))
			return err
		}))
	})

	step("containerd pulls, and passes over a master that has lost a blob", func(t *testing.T) {
		s.sh(s.first, "rm "+protocol.BlobPath(current.Images[0].Parts[2].Digest))
		pulls(t, current.Images[0])
	})

	step("containerd goes on to the registry for what no master holds", func(t *testing.T) {
		// Nothing listens there, and the worker's log shows that it tried.
		s.pull("10.77.0.12:5999/other:1").MustExit(1)
		if log := s.sh(s.worker, "journalctl --sync; journalctl -u containerd"); !strings.Contains(log, "10.77.0.12:5999: connect: connection refused") {
			t.Error(log)
		}
	})

	step("containerd pulls an earlier version with its first master off", func(t *testing.T) {
		equal(t, `[host."https://10.77.0.11:5055"]`, s.sh(s.worker, "grep -m1 https /etc/containerd/certs.d/_default/hosts.toml"))
		s.Stop(s.first.IP.String())
		pulls(t, old.Images[0])
	})

	step("a dropped add-on is gone, and undo leaves nothing", func(t *testing.T) {
		s.shelf.Masters = []*checker.Host{s.second}
		check(s.setup.SyncAgent(ctx, s.worker, s.masters()[1:]))
		equal(t, `[host."https://10.77.0.12:5055"]`, s.sh(s.worker, "grep https /etc/containerd/certs.d/_default/hosts.toml"))
		pulls(t, old.Images[0])
		check(s.shelf.Drop(ctx, addon.LocalPath))
		equal(t, nil, pins(s.shelf))
		equal(t, nil, s.second.Facts.Record.ImageSets)
		equal(t, "", s.sh(s.second, listBlobs))
		for host, before := range blank {
			check(bootstrap.Undo(ctx, host))
			equal(t, before, s.sh(host, footprint))
		}
	})
}
