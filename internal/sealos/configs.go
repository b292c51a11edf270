package sealos

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"

	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/slipway-k8s/slipway/internal/overlay"
	"github.com/slipway-k8s/slipway/pkg/clusterfile"
)

// Matching returns the Configs that edit this image.
func (i Image) Matching(configs []clusterfile.Config) []clusterfile.Config {
	return slices.DeleteFunc(slices.Clone(configs), func(config clusterfile.Config) bool { return config.Match != "" && config.Match != i.Name })
}

func (e Edited) apply(config clusterfile.Config) (err error) {
	if err := e.checkWritable(config.Path); err != nil {
		return err
	}
	old, isText := e.Read(config.Path)
	if _, exists := e.files.kinds[config.Path]; exists && !isText && config.Strategy != clusterfile.Override {
		return fmt.Errorf("it is not text of at most %d MiB", maxTextFile>>20)
	}
	data := []byte(config.Data)
	switch config.Strategy {
	case clusterfile.Insert:
		data = slices.Concat(data, []byte("\n"), old)
	case clusterfile.Append:
		data = slices.Concat(old, []byte("\n"), data)
	case clusterfile.Merge:
		data, err = mergeIntoEach(old, data)
	}
	e.Changed[config.Path] = data
	return err
}

func mergeIntoEach(documents, data []byte) ([]byte, error) {
	var merged [][]byte
	for reader := yaml.NewYAMLReader(bufio.NewReader(bytes.NewReader(documents))); ; {
		document, err := reader.Read()
		switch {
		case errors.Is(err, io.EOF) && len(merged) > 0:
			return bytes.Join(merged, []byte("---\n")), nil
		case errors.Is(err, io.EOF):
			return overlay.ByName{}.Merge(data)
		case err != nil:
			return nil, err
		}
		// A licence above the first "---" is no document to merge into.
		if content, err := yaml.ToJSON(document); err == nil && string(content) == "null" {
			continue
		}
		if document, err = (overlay.ByName{}).Merge(document, data); err != nil {
			return nil, fmt.Errorf("document %d: %w", len(merged)+1, err)
		}
		merged = append(merged, document)
	}
}
