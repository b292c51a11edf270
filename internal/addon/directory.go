package addon

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/slipway-k8s/slipway/internal/image"
)

// directory is the --from directory. It gathers what is missing, so that one error names it all.
type directory struct {
	path    string
	ref     Ref
	missing []string
}

func readDirectory(ctx context.Context, ref Ref, from string) (image.BundleInputs, error) {
	if _, err := os.ReadDir(from); err != nil {
		return image.BundleInputs{}, err
	}
	dir := &directory{path: from, ref: ref}
	in, err := gather(ctx, ref, dir.read)
	in.Check = func(held []string) error { return dir.check(in.Images, held) }
	return in, err
}

func (d *directory) read(_ context.Context, p part, version string) ([]byte, error) {
	patterns := []string{p.file}
	if p.isChart() {
		// `helm pull` keeps the v that Rook's versions have.
		number := cmp.Or(version, "[0-9]*")
		patterns = []string{p.chartName() + "-" + number + ".tgz", p.chartName() + "-v" + number + ".tgz", p.file}
	}
	for _, pattern := range patterns {
		if matches, _ := fs.Glob(os.DirFS(d.path), pattern); len(matches) > 0 {
			return readSmallFile(filepath.Join(d.path, matches[0]))
		}
	}
	if p.isChart() {
		d.missing = append(d.missing, fmt.Sprintf("%s or %s-%s.tgz", p.file, p.chartName(), cmp.Or(version, "VERSION")))
	} else {
		d.missing = append(d.missing, p.file)
	}
	return nil, errAbsent
}

func readSmallFile(file string) ([]byte, error) {
	info, err := os.Stat(file)
	switch {
	case err != nil:
		return nil, err
	case !info.Mode().IsRegular():
		return nil, fmt.Errorf("%s is not a regular file", file)
	case info.Size() > image.MaxDocumentSize:
		return nil, fmt.Errorf("%s is over the limit of %s", file, humanize.IBytes(image.MaxDocumentSize))
	}
	return os.ReadFile(file)
}

// check compares the container images that the files name with those that the archives hold.
func (d *directory) check(named, held []string) error {
	var problems []string
	for _, file := range d.missing {
		problems = append(problems, "missing: "+file)
	}
	for _, name := range slices.Compact(slices.Sorted(slices.Values(named))) {
		if !slices.Contains(held, name) {
			problems = append(problems, "missing from images/*.tar: "+name)
		}
		// The bundle would pass for a version that it is not.
		program, tag := programAndTag(name)
		if version := strings.TrimPrefix(tag, "v"); program == catalog[d.ref.Name][0].program && versionPattern.MatchString(version) && version != d.ref.Version {
			problems = append(problems, fmt.Sprintf("%s is of version %s: give that version", ManifestFile, version))
		}
	}
	if d.ref.Name == CloudNativePG {
		if err := checkOnePostgres(held); err != nil {
			problems = append(problems, err.Error())
		}
	}
	if len(problems) == 0 {
		return nil
	}
	return fmt.Errorf("in %s:\n  %s", d.path, strings.Join(problems, "\n  "))
}

func checkOnePostgres(held []string) error {
	found := slices.DeleteFunc(slices.Clone(held), func(name string) bool {
		program, _ := programAndTag(name)
		return program != postgresProgram
	})
	switch len(found) {
	case 0:
		return errors.New("missing from images/*.tar: " + postgresImage + ", or any other image named " + postgresProgram)
	case 1:
		return nil
	default:
		return fmt.Errorf("a bundle has one PostgreSQL image: keep one of %s", strings.Join(found, ", "))
	}
}
