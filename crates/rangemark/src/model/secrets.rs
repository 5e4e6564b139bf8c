//! Tells by its name whether a field holds a secret, which then reaches no backend.

/// What backends get in place of the value.
pub const HIDDEN: &str = "(secret)";

/// A name with one of these in it is a secret. Its separators and its case do not count.
const PARTS: [&str; 15] = [
    "password",
    "passwd",
    "passphrase",
    "passcode",
    "secret",
    "credential",
    "authorization",
    "authorisation",
    "cookie",
    "apikey",
    "accesskey",
    "privatekey",
    "signingkey",
    "encryptionkey",
    "authheader",
];
/// Each of [`PARTS`] as a number, with its last letter in the lowest byte, and the mask of its bytes.
const ENDINGS: [(u128, u128); PARTS.len()] = {
    let (mut all, mut index) = ([(0, 0); PARTS.len()], 0);
    while index < PARTS.len() {
        let mut rest = PARTS[index].as_bytes();
        while let [letter, later @ ..] = rest {
            all[index] = ((all[index].0 << 8) | *letter as u128, (all[index].1 << 8) | 0xff);
            rest = later;
        }
        index += 1;
    }
    all
};
/// A name with one of these among its words is a secret too.
const WORDS: [&str; 3] = ["pwd", "jwt", "bearer"];
/// Unless its last word shows that it only describes the secret.
const MEASURES: [&str; 9] =
    ["count", "len", "length", "size", "name", "type", "kind", "path", "file"];
/// A name that ends in `token` is a secret too, unless one of these shows that it is a model's or a parser's.
const PLAIN_TOKENS: [&str; 17] = [
    "bos", "eos", "pad", "unk", "sep", "cls", "mask", "stop", "next", "prev", "first", "last",
    "per", "input", "output", "draft", "sampled",
];

/// Whether a text that is called `name` is a secret: a password, a key, a cookie or an access token.
/// A source that puts values into a name must ask this itself.
#[inline(always)] // The compiler then settles most literals by itself.
pub fn is_secret(name: &[u8]) -> bool {
    // Each secret has one of these in it, and few other names do.
    // With an iterator in place of this loop, a literal is searched at run time.
    let mut rest = name;
    while let [first, second, third, ..] = *rest {
        if matches!(
            &[first | 32, second | 32, third | 32],
            b"pas" | b"sec" | b"cre" | b"aut" | b"coo" | b"key" | b"pwd" | b"jwt" | b"bea" | b"tok"
        ) {
            return says_so(name);
        }
        rest = &rest[1..];
    }
    false
}

/// Whether `name` is a secret even if its value is a number. A model's token is a number.
pub(crate) fn is_secret_number(name: &[u8]) -> bool {
    !words(name).last().is_some_and(|last| last.eq_ignore_ascii_case(b"token"))
}

#[inline(never)]
fn says_so(name: &[u8]) -> bool {
    let is_any =
        |word: &[u8], list: &[&str]| list.iter().any(|it| word.eq_ignore_ascii_case(it.as_bytes()));
    let has_any = |list| words(name).any(|word| is_any(word, list));
    let has_part = || {
        let mut letters = name.iter().filter(|byte| byte.is_ascii_alphanumeric());
        // The last letters, the latest in the lowest byte, so that a part takes one comparison.
        let mut recent = 0_u128;
        letters.any(|letter| {
            recent = (recent << 8) | u128::from(letter.to_ascii_lowercase());
            ENDINGS.iter().any(|&(part, mask)| recent & mask == part)
        })
    };
    let last = words(name).last().unwrap_or_default();
    let is_token = last.last_chunk::<5>().is_some_and(|end| end.eq_ignore_ascii_case(b"token"));
    !is_any(last, &MEASURES)
        && ((is_token && !has_any(&PLAIN_TOKENS)) || has_any(&WORDS) || has_part())
}

/// The words of a name in any of the usual cases.
fn words(name: &[u8]) -> impl Iterator<Item = &[u8]> {
    let parts = name.split(|byte| !byte.is_ascii_alphanumeric());
    parts.flat_map(|part| part.chunk_by(|a, b| !(a.is_ascii_lowercase() && b.is_ascii_uppercase())))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names() {
        let secrets = "password db.Password newPassword passwd user_pwd api_key X-API-Key apiKey \
                       OPENAI_API_KEY http.request.header.authorization Set-Cookie cookies token \
                       access_token refreshToken HF_TOKEN authtoken client_secret jwt credentials";
        let others = "tokens max_tokens token_count token_id tokenizer next_token eos_token key \
                      cache_key pass render_pass author seconds password_len cookie_name ms_per_token";
        for (names, expected) in [(secrets, true), (others, false)] {
            names.split(' ').for_each(|it| assert_eq!(is_secret(it.as_bytes()), expected, "{it}"));
        }
    }
}
