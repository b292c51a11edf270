package bootstrap

import (
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"path"
	"slices"

	"github.com/slipway-k8s/slipway/internal/agent/protocol"
	"github.com/slipway-k8s/slipway/internal/agent/remote"
	"github.com/slipway-k8s/slipway/internal/image"
	"github.com/slipway-k8s/slipway/internal/sealos"
	"github.com/slipway-k8s/slipway/pkg/checker"
	"github.com/slipway-k8s/slipway/pkg/clusterfile"
)

// HostImages are the sealos rootfs and then the patches, in the Clusterfile's order.
func (s Setup) HostImages(host *checker.Host) (images []sealos.Image) {
	if rootfs := s.rootfs(host); rootfs != nil {
		images = append(images, *rootfs)
	}
	for _, entry := range s.Cluster.Images {
		if pinned := s.Record.SealosImages.Find(entry.Name, host.Facts.Arch); pinned != nil && pinned.Type == sealos.Patch {
			images = append(images, *pinned)
		}
	}
	return images
}

func (s Setup) rootfs(host *checker.Host) *sealos.Image {
	return s.Record.SealosImages.Rootfs(host.Facts.Arch)
}

func (s Setup) environment(host *checker.Host, of sealos.Image) sealos.Env {
	return of.Environment(s.rootfs(host), s.Cluster, host.Host)
}

// Edit gives an image's files as this host gets them.
func (s Setup) Edit(ctx context.Context, host *checker.Host, of sealos.Image) (sealos.Edited, error) {
	files, err := s.ReadFiles(ctx, of)
	if err != nil {
		return sealos.Edited{}, err
	}
	return of.Edit(files, s.Cluster.Configs, s.environment(host, of))
}

func done(host *checker.Host, key string) bool {
	return host.Facts.Record != nil && slices.Contains(host.Facts.Record.Done, key)
}

// once spares a round trip for what the host's facts show as done.
func once(host *checker.Host, key string, do func(remote.Agent) error) error {
	if done(host, key) {
		return nil
	}
	if err := do(remote.Agent{Conn: host.Conn}); err != nil {
		return err
	}
	host.Facts.Record.MarkDone(key)
	return nil
}

// revision stands for all that these images' files depend on.
func (s Setup) revision(host *checker.Host, images []sealos.Image) string {
	hash := sha256.New()
	for _, pinned := range images {
		fmt.Fprintln(hash, pinned.ID(), pinned.RunWith(s.environment(host, pinned), s.Cluster.Configs).Key())
	}
	return fmt.Sprintf("%.8x", hash.Sum(nil))
}

// settled is true once an image's files have done their work. Until then a corrected Config or variable has it unpacked again.
func settled(host *checker.Host, of sealos.Image) bool {
	return done(host, commandsKey(of)) || (of.Type == sealos.Rootfs && done(host, hookKey(sealos.Init)))
}

func commandsKey(of sealos.Image) string { return "commands of " + of.ID() }

func publishKey(of sealos.Image) string { return "publish " + of.Content.Digest }

func (s Setup) lacksOnShelf(master *checker.Host, of sealos.Image) bool {
	if master.Role != clusterfile.Master || of.Content.Digest == "" {
		return false
	}
	return !slices.Contains(master.Facts.Record.ImageSets, of.Content.Digest) || (s.Record.Registry != nil && !done(master, publishKey(of)))
}

// Lacking names the sealos images that RunImages would give to a claimed host, or run on it.
func (s Setup) Lacking(host *checker.Host) (names []string) {
	for _, pinned := range s.Record.SealosImages {
		if s.lacksOnShelf(host, pinned) {
			names = append(names, pinned.Name)
		}
	}
	for _, pinned := range s.HostImages(host) {
		if !done(host, commandsKey(pinned)) {
			names = append(names, pinned.Name)
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(names)))
}

// Stock has a master hold every sealos image that the cluster has had, as pods may still need what is in it.
func (s Setup) Stock(ctx context.Context, host *checker.Host) error {
	for _, pinned := range s.Record.SealosImages {
		if !s.lacksOnShelf(host, pinned) {
			continue
		}
		err := s.Hold(ctx, host, pinned)
		if key := publishKey(pinned); err == nil && s.Record.Registry != nil {
			err = once(host, key, func(agent remote.Agent) error {
				return agent.Publish(ctx, protocol.Publish{Key: key, Dir: s.registryStorage(), Set: pinned.Content.Digest})
			})
		}
		if err != nil {
			return fmt.Errorf("%s: %w", pinned.Name, err)
		}
	}
	return nil
}

func (s Setup) registryStorage() string {
	return path.Join(sealos.RootfsDir(s.Record.Name), "registry")
}

func (s Setup) unpackHostImages(ctx context.Context, host *checker.Host, progress Progress) error {
	if err := s.Stock(ctx, host); err != nil {
		return err
	}
	images := s.HostImages(host)
	for i, pinned := range images {
		if settled(host, pinned) {
			continue
		}
		if err := s.unpack(ctx, host, pinned, protocol.Revision("unpack "+pinned.Name, s.revision(host, images[:i+1])), progress); err != nil {
			return err
		}
	}
	return nil
}

// unpack sends nothing to a master, which Stock has given the archives.
func (s Setup) unpack(ctx context.Context, host *checker.Host, of sealos.Image, key string, progress Progress) error {
	return once(host, key, func(agent remote.Agent) error {
		edited, err := s.Edit(ctx, host, of)
		if err != nil {
			return err
		}
		request := protocol.Unpack{Key: key, Dir: of.WorkDir(s.Record.Name), Fresh: of.Type == sealos.Application, Keep: host.Role == clusterfile.Master}
		for _, name := range slices.Sorted(maps.Keys(edited.Changed)) {
			request.Files = append(request.Files, protocol.File{Path: name, Mode: 0o755, Content: edited.Changed[name]})
		}
		var archives []image.Layer
		for _, file := range of.Content.Files {
			request.Archives = append(request.Archives, file.Digest)
			archives = append(archives, image.Layer{Name: of.Name, Digest: file.Digest, Size: file.Size})
		}
		if !request.Keep {
			if err := s.upload(ctx, host, archives, make(chan image.Layer, len(archives)), progress); err != nil {
				return err
			}
		}
		if err := agent.Unpack(ctx, request); err != nil {
			return fmt.Errorf("unpacking %s: %w", of.Name, err)
		}
		return nil
	})
}

// RunImages gives a node the sealos images that it lacks, and runs the commands of the rootfs and the patches.
func (s Setup) RunImages(ctx context.Context, host *checker.Host, progress Progress) error {
	if err := s.Claim(ctx, host); err != nil {
		return err
	}
	if err := s.unpackHostImages(ctx, host, progress); err != nil {
		return err
	}
	for _, pinned := range s.HostImages(host) {
		if err := s.runCommands(ctx, host, pinned, commandsKey(pinned)); err != nil {
			return err
		}
	}
	return nil
}

// RunApplication runs one on a master that holds it. Another call with the same key goes on from the command that failed.
func (s Setup) RunApplication(ctx context.Context, master *checker.Host, application sealos.Image, key string) error {
	if err := s.Claim(ctx, master); err != nil {
		return err
	}
	if err := s.unpack(ctx, master, application, "unpack "+key, nil); err != nil {
		return err
	}
	return s.runCommands(ctx, master, application, "commands of "+key)
}

func (s Setup) runCommands(ctx context.Context, host *checker.Host, of sealos.Image, key string) error {
	return once(host, key, func(agent remote.Agent) error {
		env := s.environment(host, of)
		for i, shell := range of.Commands(env) {
			name := fmt.Sprintf("command %d of %s", i+1, of.Name)
			script := protocol.Script{Name: name, Dir: of.WorkDir(s.Record.Name), Shell: shell, Env: env, Limit: s.ScriptLimit}
			if err := agent.Once(ctx, protocol.Once{Key: fmt.Sprint(key, ": ", i+1), Script: script}); err != nil {
				return err
			}
		}
		return agent.Once(ctx, protocol.Once{Key: key})
	})
}
