package study

import (
	"fmt"
	"math/big"
	"regexp"
	"strconv"
	"strings"
)

// parseError says why a text is not the quantity wanted.
type parseError struct {
	// wanted completes "it must be ...".
	wanted string
	// advice, if there is any, follows the quoted text and says what to write.
	advice string
}

var (
	// term is a number, however its digits are grouped, and the unit after it.
	term = regexp.MustCompile(`^([+-]?(?:\d|[.,]\d)(?:[\d_.,'’]|\p{Zs}\d)*(?:[eE][+-]?\d{1,3})?)` +
		`[\p{Zs}\t]*([\pL%/]*)[\p{Zs}\t]*`)
	// decimal is a number with no doubt about it.
	decimal = regexp.MustCompile(`^[+-]?(\d+(_\d+)*(\.\d*)?|\.\d+)([eE][+-]?\d+)?$`)
	// A point or comma before three digits marks thousands in some countries and decimals in others.
	eitherWay    = regexp.MustCompile(`^([+-]?[1-9]\d{0,2})[.,](\d{3})$`)
	decimalComma = regexp.MustCompile(`^[+-]?\d*,\d+$`)
	// grouped has separators that are never a decimal mark and never part a list.
	grouped   = regexp.MustCompile(`^[+-]?\d{1,3}(['’\x{a0}\x{2009}\x{202f}]\d{3})+(\.\d+)?$`)
	separator = regexp.MustCompile(`[_'’\p{Zs}]`)
)

const withoutSeparators = "written without separators"

// readDigits reads the number of a term exactly.
func readDigits(digits string) (*big.Rat, *parseError) {
	if parts := eitherWay.FindStringSubmatch(digits); parts != nil {
		small := strings.TrimSuffix(strings.TrimRight(parts[1]+"."+parts[2], "0"), ".")
		advice := fmt.Sprintf("is ambiguous; write %s%s or %s", parts[1], parts[2], unambiguous(small))
		if strings.Contains(digits, ",") && parts[2][0] != '0' {
			advice += fmt.Sprintf(", or a list such as [%s, %s]", parts[1], parts[2])
		}
		return nil, &parseError{withoutSeparators, advice}
	}
	if decimalComma.MatchString(digits) {
		return nil, &parseError{withoutSeparators, fmt.Sprintf("is ambiguous; write %s, or a list such as [%s]",
			unambiguous(strings.Replace(digits, ",", ".", 1)), strings.Replace(digits, ",", ", ", 1))}
	}
	if decimal.MatchString(digits) || grouped.MatchString(digits) {
		if amount, ok := new(big.Rat).SetString(separator.ReplaceAllString(digits, "")); ok {
			return amount, nil
		}
	}
	const advice = "is ambiguous; write one number as 10000 or 10_000, and a list as [100, 200]"
	return nil, &parseError{withoutSeparators, advice}
}

// unambiguous pads a number that would read as thousands in some countries.
func unambiguous(digits string) string {
	if eitherWay.MatchString(digits) {
		return digits + "0"
	}
	return digits
}

func formatFloat(amount float64) string {
	return unambiguous(strconv.FormatFloat(amount, 'f', -1, 64))
}
