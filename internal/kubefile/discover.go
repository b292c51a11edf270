package kubefile

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"sigs.k8s.io/yaml"

	"github.com/slipway-k8s/slipway/internal/helm"
	"github.com/slipway-k8s/slipway/internal/image"
)

var (
	// imageField also reads a manifest that is a template, and so not yet YAML. It passes over a name with {{ in it.
	imageField = regexp.MustCompile(`(?m)^[\s-]*"?image"?:[ \t]*["']?([\w][\w./:@-]*)["']?,?[ \t]*(?:#.*)?\r?$`)
	listedName = regexp.MustCompile(`(?m)^\x{feff}?[ \t]*([^#\s\x{feff}]+)`)
)

// namedImages lists in full the container images of the context's charts, manifests and images/shim lists.
func (b *builder) namedImages(ctx context.Context) (names []string, err error) {
	add := func(source, text string, pattern *regexp.Regexp) error {
		for _, match := range pattern.FindAllStringSubmatch(text, -1) {
			name, err := image.QualifiedName(match[1])
			if err != nil {
				return fmt.Errorf("%s: %w", source, err)
			}
			names = append(names, name)
		}
		return nil
	}
	for dir, pattern := range map[string]*regexp.Regexp{"manifests": imageField, "images/shim": listedName} {
		err := fs.WalkDir(b.context.FS(), dir, func(name string, entry fs.DirEntry, err error) error {
			if err != nil || entry.IsDir() || strings.HasPrefix(entry.Name(), ".") {
				return err
			}
			if pattern == imageField && !slices.Contains([]string{".yaml", ".yml", ".tmpl", ".tpl"}, strings.ToLower(path.Ext(name))) {
				return nil
			}
			text, err := b.context.ReadFile(name)
			return errors.Join(err, add(name, string(text), pattern))
		})
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
	}
	unpacked, _ := fs.Glob(b.context.FS(), "charts/*/Chart.yaml") // the patterns are valid
	packed, _ := fs.Glob(b.context.FS(), "charts/*.tgz")
	for _, chart := range slices.Concat(unpacked, packed) {
		chart = strings.TrimSuffix(chart, "/Chart.yaml")
		rendered, err := b.render(ctx, chart)
		if err = errors.Join(err, add(chart, rendered, imageField)); err != nil {
			return nil, err
		}
	}
	if _, err := b.context.Stat("images/skopeo/tar.txt"); err == nil {
		return nil, errors.New("images/skopeo/tar.txt is not read: `slipway load` its archives, and list their images in images/shim")
	}
	left, _ := b.context.ReadFile(".sealignore") // most contexts have none
	for _, match := range listedName.FindAllStringSubmatch(string(left), -1) {
		ignored, _ := image.QualifiedName(match[1]) // what is no name matches none
		names = slices.DeleteFunc(names, func(name string) bool { return name == ignored })
	}
	return slices.Compact(slices.Sorted(slices.Values(names))), nil
}

// render uses charts/NAME.values.yaml, if it is there, as sealos does.
func (b *builder) render(ctx context.Context, chart string) (string, error) {
	return helm.RenderPath(ctx, filepath.Join(b.Context, chart), func(name string) (helm.Values, error) {
		text, err := b.context.ReadFile(path.Join("charts", name+".values.yaml"))
		if errors.Is(err, fs.ErrNotExist) {
			return nil, nil
		}
		if err != nil {
			return nil, err
		}
		return yaml.YAMLToJSON(text)
	})
}
