//! Reads a stable listing back into instructions, and splits an instruction into tokens.

use crate::view::listing::{MARGIN_GLYPHS, NOTE_MARK};

/// One instruction. Only its code and where its labels lead are compared.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct Row {
    pub margin: String,
    pub label: Option<u32>,
    /// The mnemonic, one space, the operands and any comment.
    pub code: String,
    pub note: String,
}

/// Lines that are blank or start with `#` are left out.
pub(super) fn parse(text: &str) -> Vec<Row> {
    let mut label = None;
    let mut rows = Vec::new();
    for line in text.lines() {
        let rest = line.trim_start_matches(|c| c == ' ' || MARGIN_GLYPHS.contains(&c));
        let margin = line[..line.len() - rest.len()].trim_end().to_owned();
        let (code, note) = rest.split_once(NOTE_MARK).unwrap_or((rest, ""));
        let code = code.trim();
        if let Some(number) = code.strip_suffix(':').and_then(label_number) {
            label = Some(number);
        } else if !code.is_empty() && !code.starts_with('#') {
            let code = match code.split_once(' ') {
                Some((mnemonic, operands)) => format!("{mnemonic} {}", operands.trim_start()),
                None => code.to_owned(),
            };
            rows.push(Row { margin, label: label.take(), code, note: note.trim().to_owned() });
        }
    }
    rows
}

pub(super) fn label_number(token: &str) -> Option<u32> {
    token.strip_prefix(".L")?.parse().ok()
}

/// Words, quoted strings and single other characters, which together make up `code`.
pub(super) fn tokens(code: &str) -> impl Iterator<Item = &str> {
    let is_word = |c: char| c.is_alphanumeric() || c == '_';
    let mut rest = code;
    std::iter::from_fn(move || {
        let first = rest.chars().next()?;
        let word_from = |at: usize| rest[at..].find(|c| !is_word(c)).map_or(rest.len(), |n| at + n);
        let length = match first {
            '"' => quoted_length(rest),
            '.' => word_from(1),
            _ if is_word(first) => word_from(0),
            _ => first.len_utf8(),
        };
        let token;
        (token, rest) = rest.split_at(length);
        Some(token)
    })
}

fn quoted_length(text: &str) -> usize {
    let mut is_escaped = true;
    let close = text.bytes().position(|byte| {
        let closes = byte == b'"' && !is_escaped;
        is_escaped = byte == b'\\' && !is_escaped;
        closes
    });
    close.map_or(text.len(), |at| at + 1)
}

/// The mnemonic, and then each operand and the comment, with the separators kept as pieces too.
pub(super) fn operands(code: &str) -> Vec<&str> {
    let mut pieces = Vec::new();
    let (mut start, mut at, mut depth) = (0, 0, 0u32);
    for token in tokens(code) {
        match token {
            "[" | "(" | "{" | "<" => depth += 1,
            "]" | ")" | "}" | ">" => depth = depth.saturating_sub(1),
            _ => {}
        }
        let follows_separator = token == " " && (start == at || pieces.is_empty());
        if follows_separator || (depth == 0 && matches!(token, "," | ";")) {
            pieces.extend([&code[start..at], token].into_iter().filter(|piece| !piece.is_empty()));
            start = at + token.len();
        }
        at += token.len();
    }
    pieces.extend((start < at).then(|| &code[start..]));
    pieces
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn margins_notes_and_headers_are_no_part_of_the_code() {
        let rows =
            parse("# header\r\n  .L2:  <- loop\r\n┌   call    f  <- the call\r\n└   jne .L2\r\n");
        let seen: Vec<_> = rows.iter().map(|row| (row.label, &*row.code, &*row.note)).collect();
        assert_eq!(seen, [(Some(2), "call f", "the call"), (None, "jne .L2", "")]);
    }

    #[test]
    fn strings_and_brackets_stay_whole() {
        let code = r#"ldr x0, [x1, #8]  ; "a, \" .L1""#;
        assert!(tokens(code).all(|token| label_number(token).is_none()));
        assert_eq!(operands(code).concat(), code);
        assert_eq!(operands("ldr x0, [x1, #8]"), ["ldr", " ", "x0", ",", " ", "[x1, #8]"]);
    }
}
