package kubefile

import (
	"archive/tar"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/types"
	"github.com/klauspost/compress/gzip"
	"github.com/moby/patternmatcher"
	"github.com/moby/patternmatcher/ignorefile"
)

// addLayer leaves out times and owners, so that the same files give the same digest.
func (b *builder) addLayer(write func(*tar.Writer) error) error {
	file, err := os.CreateTemp(b.scratch, "layer-")
	if err != nil {
		return err
	}
	compressor, _ := gzip.NewWriterLevel(file, gzip.BestSpeed) // the level is valid
	archive := tar.NewWriter(compressor)
	if err := write(archive); err != nil {
		file.Close()
		return err
	}
	if err := errors.Join(archive.Close(), compressor.Close(), file.Close()); err != nil {
		return err
	}
	kind := types.OCILayer
	if manifest, _ := b.image.MediaType(); manifest == types.DockerManifestSchema2 {
		kind = types.DockerLayer
	}
	layer, err := tarball.LayerFromFile(file.Name(), tarball.WithMediaType(kind))
	if err == nil {
		b.image, err = mutate.AppendLayers(b.image, layer)
	}
	return err
}

func (b *builder) copy(ctx context.Context, arguments []string) error {
	if slices.ContainsFunc(arguments, func(word string) bool { return strings.HasPrefix(word, "--from") }) {
		return errors.New("--from is not supported: copy from the context")
	}
	if arguments = slices.DeleteFunc(arguments, isFlag); len(arguments) < 2 {
		return errors.New("it needs a source and a destination")
	}
	var sources []string
	for _, pattern := range arguments[:len(arguments)-1] {
		pattern = path.Clean(strings.TrimLeft(pattern, "/"))
		matches, err := fs.Glob(b.context.FS(), pattern)
		// sealos makes the registry directory as it builds, so Kubefiles copy one that is not there.
		if len(matches) == 0 && pattern != "registry" {
			return errors.Join(fmt.Errorf("%s is not in the context %s", pattern, b.Context), err)
		}
		sources = append(sources, matches...)
	}
	destination := arguments[len(arguments)-1]
	intoDirectory := len(sources) > 1 || strings.HasSuffix(destination, "/") || path.Base(destination) == "."
	if !intoDirectory && len(sources) == 1 {
		var err error
		if intoDirectory, err = b.isFileIntoDirectory(sources[0], b.resolve(destination)); err != nil {
			return err
		}
	}
	return b.addLayer(func(archive *tar.Writer) error {
		for _, source := range sources {
			if err := b.copySource(ctx, archive, source, b.resolve(destination), intoDirectory); err != nil {
				return err
			}
		}
		return nil
	})
}

// isFileIntoDirectory reads the layers so far, as the file would otherwise take the place of a directory there.
func (b *builder) isFileIntoDirectory(source, destination string) (bool, error) {
	if info, err := b.context.Stat(source); err != nil || info.IsDir() {
		return false, err
	}
	files := mutate.Extract(b.image)
	defer files.Close()
	for archive := tar.NewReader(files); ; {
		header, err := archive.Next()
		if err != nil {
			if errors.Is(err, io.EOF) {
				err = nil
			}
			return false, err
		}
		if name := path.Join("/", header.Name); strings.HasPrefix(name, destination+"/") || (name == destination && header.Typeflag == tar.TypeDir) {
			return true, nil
		}
	}
}

// readIgnored reads the patterns of the context's files that no COPY takes.
func readIgnored(context *os.Root) (*patternmatcher.PatternMatcher, error) {
	text, err := context.ReadFile(".containerignore")
	if errors.Is(err, fs.ErrNotExist) {
		text, err = context.ReadFile(".dockerignore")
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	patterns, err := ignorefile.ReadAll(bytes.NewReader(text))
	if err != nil {
		return nil, err
	}
	return patternmatcher.New(patterns)
}

func (b *builder) copySource(ctx context.Context, archive *tar.Writer, source, destination string, intoDirectory bool) error {
	return fs.WalkDir(b.context.FS(), source, func(name string, entry fs.DirEntry, err error) error {
		if err = errors.Join(err, ctx.Err()); err != nil {
			return err
		}
		if ignored, err := b.ignored.MatchesOrParentMatches(name); ignored || err != nil {
			return err
		}
		target := path.Join(destination, strings.TrimPrefix(path.Join("/", name), path.Join("/", source)))
		if name == source && !entry.IsDir() && intoDirectory {
			target = path.Join(destination, path.Base(name))
		}
		info, err := entry.Info()
		if err != nil || target == "/" {
			return err
		}
		header := &tar.Header{Name: target[1:], Mode: int64(info.Mode().Perm()), Typeflag: tar.TypeDir}
		switch {
		case entry.IsDir():
			return archive.WriteHeader(header)
		case entry.Type() == fs.ModeSymlink:
			header.Typeflag = tar.TypeSymlink
			header.Linkname, err = b.context.Readlink(name)
			return errors.Join(err, archive.WriteHeader(header))
		case !entry.Type().IsRegular():
			return fmt.Errorf("%s is no file, directory or link", name)
		}
		header.Typeflag, header.Size = tar.TypeReg, info.Size()
		return writeFile(archive, header, func() (io.ReadCloser, error) { return b.context.Open(name) })
	})
}

func writeFile(archive *tar.Writer, header *tar.Header, open func() (io.ReadCloser, error)) error {
	content, err := open()
	if err != nil {
		return err
	}
	defer content.Close()
	if err := archive.WriteHeader(header); err != nil {
		return err
	}
	_, err = io.Copy(archive, content)
	return err
}
