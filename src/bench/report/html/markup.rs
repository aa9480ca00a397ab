//! HTML that is safe by construction: a string can enter it only by being escaped.

use std::fmt;

use crate::base::text;

#[derive(Default)]
pub(super) struct Html(String);

impl Html {
    /// Markup that asmgate wrote itself, or had escaped.
    pub fn trusted(markup: impl Into<String>) -> Html {
        Html(markup.into())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

impl<T: AsRef<str>> From<T> for Html {
    fn from(raw: T) -> Html {
        let mut safe = String::new();
        for character in text::escape(raw.as_ref()).chars() {
            match character {
                '&' => safe += "&amp;",
                '<' => safe += "&lt;",
                '>' => safe += "&gt;",
                '"' => safe += "&quot;",
                '\'' => safe += "&#39;",
                _ => safe.push(character),
            }
        }
        Html(safe)
    }
}

impl FromIterator<Html> for Html {
    fn from_iter<I: IntoIterator<Item = Html>>(parts: I) -> Html {
        Html(parts.into_iter().map(|part| part.0).collect())
    }
}

impl fmt::Display for Html {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// Like `format!`, but an argument that is not [`Html`] is escaped. `concat!` keeps the template
/// from capturing a variable by name, which would go round that.
macro_rules! html {
    ($template:literal $(, $argument:expr)* $(,)?) => {
        Html::trusted(format!(concat!($template) $(, Html::from($argument))*))
    };
}
pub(super) use html;

/// `items` as a bulleted list, or nothing if there are none.
pub(super) fn list<T: Into<Html>>(items: impl IntoIterator<Item = T>) -> Html {
    let items: Html = items.into_iter().map(|item| html!("<li>{}</li>\n", item.into())).collect();
    if items.is_empty() { items } else { html!("<ul>\n{}</ul>\n", items) }
}

/// Names and their values.
pub(super) fn definitions(pairs: impl IntoIterator<Item = (String, String)>) -> Html {
    let pair = |(name, value)| html!("<dt>{}</dt><dd>{}</dd>\n", name, value);
    html!("<dl>\n{}</dl>\n", pairs.into_iter().map(pair).collect::<Html>())
}

/// `body` under a small heading, or nothing if it is empty.
pub(super) fn titled(title: &str, body: Html) -> Html {
    if body.is_empty() { body } else { html!("<h3>{}</h3>\n{}", title, body) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_is_escaped_once() {
        let inner = html!("<b>{}</b>", "<i a='\"'>&\x1b");
        let expected = r"<p><b>&lt;i a=&#39;&quot;&#39;&gt;&amp;\x1b</b></p>";
        assert_eq!(html!("<p>{}</p>", inner).to_string(), expected);
    }
}
