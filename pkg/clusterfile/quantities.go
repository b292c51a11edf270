package clusterfile

import (
	"regexp"
	"strings"

	"gopkg.in/yaml.v3"
	"k8s.io/apimachinery/pkg/api/resource"
)

const (
	mebibyte = 1 << 20
	maxBytes = 1 << 50
	maxCores = 512
	// manyCores is where a number is more likely to have lost its "m".
	manyCores = 100
)

var (
	numberAndUnit = regexp.MustCompile(`^(\d{1,18}(?:\.\d{1,9})?|\.\d{1,9}) ?([A-Za-z]*)$`)
	binaryUnit    = regexp.MustCompile(`^(?i)[KMGTP]iB?$`)
	decimalUnit   = regexp.MustCompile(`^[kMGTP]$`)
	// Other programs mean a power of 1024 by these as often as one of 1000.
	ambiguousUnit = regexp.MustCompile(`^(?i)[KMGTP]B?$`)
)

func (p *parser) readCount(field string, count, least, most int, fitted *yaml.Node) int {
	if count < least || count > most {
		p.Errorf(nearestLine(fitted, strings.Split(field, ".")...), "%s must be from %d to %d", field, least, most)
	}
	return count
}

// readBytes is stricter than Kubernetes, for which 10 is ten bytes and 512m is half of one.
func (p *parser) readBytes(field string, given text) resource.Quantity {
	var number, unit string
	if match := numberAndUnit.FindStringSubmatch(given.Value); match != nil {
		number, unit = match[1], match[2]
	}
	switch {
	case binaryUnit.MatchString(unit):
		return p.checkBytes(field, given, resource.MustParse(number+strings.ToUpper(unit[:1])+"i"))
	case decimalUnit.MatchString(unit):
		return p.checkBytes(field, given, resource.MustParse(number+unit))
	case number != "" && unit == "":
		p.Errorf(given.Line, "%s %s needs a unit, such as Mi or Gi", field, number)
	case unit == "m":
		p.Errorf(given.Line, "%s %q means thousandths of a byte to Kubernetes; write %sMi", field, given.Value, number)
	case ambiguousUnit.MatchString(unit):
		prefix := strings.ToUpper(unit[:1])
		p.Errorf(given.Line, "%s %q is ambiguous; write %s%si for powers of 1024, or %[3]s%[5]s for powers of 1000", field, given.Value, number, prefix, strings.Replace(prefix, "K", "k", 1))
	default:
		p.Errorf(given.Line, "%s must be a number and a unit, such as 512Mi or 1.5Gi, not %q", field, given.Value)
	}
	return resource.Quantity{}
}

func (p *parser) checkBytes(field string, given text, amount resource.Quantity) resource.Quantity {
	if amount.CmpInt64(mebibyte) < 0 || amount.CmpInt64(maxBytes) > 0 {
		p.Errorf(given.Line, "%s must be from 1Mi to 1Pi, not %q", field, given.Value)
		return resource.Quantity{}
	}
	// Kubernetes would spell 1.1Gi in thousandths of a byte.
	bytes := amount.Value()
	if amount.Format == resource.BinarySI || bytes%1e6 != 0 {
		return canonical(resource.NewQuantity((bytes+mebibyte-1)/mebibyte*mebibyte, resource.BinarySI))
	}
	return canonical(resource.NewQuantity(bytes, resource.DecimalSI))
}

func (p *parser) readMemory(given text) resource.Quantity {
	if given.Value == "" || given.Value == "0" {
		return resource.Quantity{}
	}
	return p.readBytes("spec.memory", given)
}

func (p *parser) readCPU(given text) resource.Quantity {
	if given.Value == "" {
		return resource.Quantity{}
	}
	match := numberAndUnit.FindStringSubmatch(given.Value)
	if match == nil || match[2] != "" && match[2] != "m" {
		p.Errorf(given.Line, "spec.cpu must be a number of cores, such as 2 or 0.5, or of thousandths, such as 500m, not %q", given.Value)
		return resource.Quantity{}
	}
	cores := resource.MustParse(match[1] + match[2])
	switch {
	case cores.IsZero():
		return resource.Quantity{}
	case cores.CmpInt64(maxCores) > 0 || !cores.RoundUp(resource.Milli):
		p.Errorf(given.Line, "spec.cpu must be from 1m to %d cores, in steps of 1m, not %q", maxCores, given.Value)
		return resource.Quantity{}
	case cores.CmpInt64(manyCores) >= 0 && match[2] == "":
		p.Warnf(given.Line, "spec.cpu asks for %s whole cores; for thousandths, write %[1]sm", match[1])
	}
	return canonical(resource.NewMilliQuantity(cores.MilliValue(), resource.DecimalSI))
}

// canonical gives the value that reading the written quantity gives, down to its private fields.
func canonical(amount *resource.Quantity) resource.Quantity {
	return resource.MustParse(amount.String())
}

func quantityText(amount resource.Quantity) text {
	if amount.IsZero() {
		return text{}
	}
	return text{Value: amount.String()}
}
