package shelf

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/slipway-k8s/slipway/internal/addon"
	"github.com/slipway-k8s/slipway/internal/agent/protocol"
	"github.com/slipway-k8s/slipway/internal/agent/remote"
	"github.com/slipway-k8s/slipway/internal/image"
	"github.com/slipway-k8s/slipway/pkg/checker"
)

// give has each master hold these bundles. A failure on one does not stop the others.
func (s Shelf) give(ctx context.Context, masters []*checker.Host, bundles []image.Bundle) error {
	meter := &meter{report: s.Progress}
	return onEach(masters, func(master *checker.Host) error {
		for _, bundle := range bundles {
			if holds(master, bundle) {
				continue
			}
			if err := s.send(ctx, master, bundle, meter); err != nil {
				return fmt.Errorf("%s for %s: %w", refOf(bundle), bundle.Arch, err)
			}
			master.Facts.Record.ImageSets = append(master.Facts.Record.ImageSets, bundle.Digest)
		}
		return nil
	})
}

func (s Shelf) send(ctx context.Context, master *checker.Host, bundle image.Bundle, meter *meter) error {
	agent, set := remote.Agent{Conn: master.Conn}, setOf(bundle)
	if err := agent.Expect(ctx, set); err != nil {
		return err
	}
	blobs, err := absent(ctx, master, bundle.Blobs())
	if err != nil {
		return err
	}
	meter.expect(blobs)
	for _, blob := range blobs {
		content, err := OpenBlob(ctx, s.Store, s.Sources, blob)
		if err != nil {
			return err
		}
		err = master.Conn.Upload(ctx, protocol.BlobPath(blob.Digest), 0o600, io.TeeReader(content, meter))
		content.Close()
		if err != nil {
			return err
		}
	}
	return agent.Hold(ctx, set)
}

func holds(master *checker.Host, bundle image.Bundle) bool {
	return master.Facts != nil && master.Facts.Record != nil && slices.Contains(master.Facts.Record.ImageSets, bundle.Digest)
}

func onEach(masters []*checker.Host, do func(*checker.Host) error) error {
	failures := make([]error, len(masters))
	var group sync.WaitGroup
	for i, master := range masters {
		group.Go(func() {
			if err := do(master); err != nil {
				failures[i] = fmt.Errorf("master %s: %w", master.IP, err)
			}
		})
	}
	group.Wait()
	return errors.Join(failures...)
}

func setName(name addon.Name) string { return "addon/" + string(name) }

func setOf(bundle image.Bundle) protocol.ImageSet {
	set := protocol.ImageSet{Name: setName(addon.Name(bundle.Name)), Digest: bundle.Digest, Arch: bundle.Arch, AnyRegistry: bundle.IsDerived()}
	for _, file := range bundle.Files {
		set.Files = append(set.Files, protocol.Blob(file.Blob))
	}
	for _, held := range bundle.Images {
		name, _, _ := strings.Cut(held.Name, "@")
		// A colon before the last slash belongs to the registry's port.
		prefix, last := path.Split(name)
		last, tag, _ := strings.Cut(last, ":")
		served := protocol.Image{Repository: prefix + last, Tag: tag, MediaType: held.MediaType, Manifest: protocol.Blob(held.Manifest)}
		for _, part := range held.Parts {
			served.Parts = append(served.Parts, protocol.Blob(part))
		}
		set.Images = append(set.Images, served)
	}
	return set
}
