package image

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"golang.org/x/sync/errgroup"
)

// recipeVersion goes up whenever the same directory would give a different image.
const recipeVersion = 1

// directory is the --from directory. It gathers every problem, so that one error names them all.
type directory struct {
	path     string
	arch     string
	files    map[string]linkage // the programs and libraries in use, by relative path
	missing  []string
	problems []string
}

func (b *build) fromDirectory(ctx context.Context, from string) (*Image, error) {
	if _, err := os.ReadDir(from); err != nil {
		return nil, err
	}
	dir := &directory{path: from, arch: b.arch, files: map[string]linkage{}}
	in := inputs{programs: map[string]string{}}
	for _, set := range programSets {
		for _, target := range set.paths {
			in.programs[path.Base(target)] = dir.use(path.Base(target))
		}
	}
	for _, c := range b.components() {
		members := dir.rootFileSystem(c.name)
		in.containers = append(in.containers, container{c.name, c.fullName(), c.mastersOnly,
			func(ctx context.Context) (v1.Image, error) { return b.wrap(ctx, c.name, members) }})
	}
	if err := dir.err(); err != nil {
		return nil, err
	}
	archives, err := dir.archives()
	if err != nil {
		return nil, err
	}

	fingerprint, err := dir.fingerprint(ctx, fmt.Sprint(b.release), archives)
	if err != nil {
		return nil, err
	}
	if digest, ok := b.alreadyBuilt(kubernetesReference(b.version), fingerprint); ok {
		return b.area.store.readImage(digest)
	}
	for _, archive := range archives {
		file := filepath.Join(from, archive)
		if in.containers, err = b.addArchive(ctx, in.containers, file); err != nil {
			return nil, fmt.Errorf("%s: %w", file, err)
		}
	}
	return b.assemble(ctx, in, fingerprint)
}

// use checks a program or library and gives its full path.
func (d *directory) use(name string) string {
	file := filepath.Join(d.path, name)
	if _, seen := d.files[name]; seen {
		return file
	}
	needs, err := inspectELF(file, d.arch)
	d.files[name] = needs
	if errors.Is(err, errMissing) {
		d.missing = append(d.missing, name)
	} else if err != nil {
		d.problems = append(d.problems, name+" "+err.Error())
	}
	return file
}

func (d *directory) err() error {
	problems := d.problems
	if len(d.missing) > 0 {
		problems = append([]string{"missing: " + strings.Join(d.missing, ", ")}, problems...)
	}
	if len(problems) == 0 {
		return nil
	}
	return fmt.Errorf("in %s:\n  %s", d.path, strings.Join(problems, "\n  "))
}

// archives lists images/*.tar in order.
func (d *directory) archives() (names []string, err error) {
	entries, err := os.ReadDir(filepath.Join(d.path, "images"))
	if errors.Is(err, os.ErrNotExist) {
		return nil, nil
	}
	for _, entry := range entries {
		// macOS leaves ._NAME beside each file that it copies to a foreign disk.
		if strings.HasSuffix(entry.Name(), ".tar") && !strings.HasPrefix(entry.Name(), ".") {
			names = append(names, filepath.Join("images", entry.Name()))
		}
	}
	return names, err
}

// fingerprint hashes every input by content, since package managers reset file times.
func (d *directory) fingerprint(ctx context.Context, recipe string, archives []string) (string, error) {
	names := append(slices.Sorted(maps.Keys(d.files)), archives...)
	digests := make([]v1.Hash, len(names))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(parallelJobs)
	for i, name := range names {
		group.Go(func() error {
			file, err := os.Open(filepath.Join(d.path, name))
			if err != nil {
				return err
			}
			defer file.Close()
			digests[i], _, err = v1.SHA256(io.TeeReader(file, unreported(ctx)))
			return err
		})
	}
	err := group.Wait()
	sum := sha256.Sum256(fmt.Appendf(nil, "%d %s %q %v", recipeVersion, recipe, names, digests))
	return hex.EncodeToString(sum[:]), err
}
