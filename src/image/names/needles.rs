//! Picks words of a pattern that every matching symbol must hold, even while mangled.
//!
//! Demangling costs a thousand times as much as a search, so most symbols are ruled out this way.

use super::spellings::is_word_char;
use crate::base::order::Order;

/// The words that a demangler prints without finding them in the symbol.
const IMPLIED_WORDS: &str = "\
    void wchar_t bool char signed unsigned short int long __int128 float double __float128 half \
    char8_t char16_t char32_t decimal32 decimal64 decimal128 _Float16 _Float32x _Float64x \
    _Float128x bfloat16_t _BitInt _Accum _Fract _Sat __vector complex imaginary _Complex _Imaginary auto decltype \
    nullptr nullptr_t const volatile restrict noexcept throw transaction_safe true false \
    std allocator basic_string char_traits basic_istream basic_ostream basic_iostream \
    string istream ostream iostream operator new delete sizeof alignof typeid co_await \
    static_cast dynamic_cast const_cast reinterpret_cast this parm template typename requires \
    class struct union enum extern anonymous namespace lambda unnamed type default arg literal abi \
    clone vtable VTT typeinfo name construction in for to of non virtual thunk covariant return \
    offset override guard variable reference temporary TLS init initialization wrapper function \
    transaction java resource global constructors destructors keyed invocation block ull \
    i8 i16 i32 i64 i128 isize u8 u16 u32 u64 u128 usize f16 f32 f64 f128 str as dyn fn mut unsafe \
    closure shim is _ C";

/// The words, longest first.
pub(super) fn needles(pattern: &str, is_glob: bool) -> Vec<String> {
    let is_implied = |word: &str| {
        // Next to a wildcard, a word may be any piece of a longer one.
        if is_glob {
            IMPLIED_WORDS.contains(word)
        } else {
            IMPLIED_WORDS.split(' ').any(|w| w == word)
        }
    };
    let outside = outside_brackets(pattern);
    let mut words: Vec<String> = outside
        .split(|c| !is_word_char(c))
        .filter(|word| word.is_ascii() && word.starts_with(|c: char| !c.is_ascii_digit()))
        .filter(|word| !is_implied(word))
        .map(str::to_owned)
        .collect();
    words.order_by_key(|word| std::cmp::Reverse(word.len()));
    words
}

/// Blanks out choices, tags, hashes and character constants, which a symbol need not hold.
fn outside_brackets(pattern: &str) -> String {
    let mut depth = 0_usize;
    let blank = |c| {
        match c {
            '[' | '{' => depth += 1,
            ']' | '}' => depth = depth.saturating_sub(1),
            _ => {}
        }
        if depth == 0 { c } else { ' ' }
    };
    pattern.split(['\'', '"']).next().unwrap_or_default().chars().map(blank).collect()
}
