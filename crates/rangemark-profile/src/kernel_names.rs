//! Makes the names of C++ kernels, which run to thousands of characters, fit a table.

/// `name` without namespaces, parameters and lambdas. What is left tells most kernels apart.
pub fn short_name(name: &str) -> String {
    if !name.contains("::") {
        return name.to_owned();
    }
    let (mut plain, mut depth) = (String::new(), 0_usize);
    for c in name.chars() {
        match c {
            '(' | '{' => depth += 1,
            ')' | '}' => depth = depth.saturating_sub(1),
            _ if depth == 0 => plain.push(c),
            _ => {}
        }
    }
    let plain = plain.replace("::operator const", "").replace("::operator", "");
    let is_word = |c: char| c.is_alphanumeric() || c == '_';
    let mut short = String::new();
    for (index, piece) in plain.split("::").enumerate() {
        // Before a name stands its namespace. Before a lambda stands its function, which stays.
        if index > 0 && piece.starts_with(is_word) {
            short.truncate(short.trim_end_matches(is_word).len());
            short += if short.ends_with('>') { "::" } else { "" };
        }
        short += piece;
    }
    short.replace(" >", ">")
}

/// Whether a kernel is one of NCCL's or RCCL's, which move data between GPUs and wait for the others.
pub(crate) fn is_collective(kernel: &str) -> bool {
    let name = kernel.strip_prefix("void ").unwrap_or(kernel);
    ["nccl", "rccl", "msccl"].iter().any(|library| name.starts_with(library))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_function_around_a_lambda_is_kept() {
        let name = "at::native::(anonymous namespace)::each<4, at::native::mse(at::Iterator&)::\
            {lambda()#1}::operator()() const::{lambda(float, float)#1}, \
            std::array<char*, (int)3> >";
        assert_eq!(short_name(name), "each<4, mse, array<char*, 3>>");
        assert_eq!(short_name("cub::Scan<int>::run"), "Scan<int>::run");
        assert_eq!(short_name("(other kernels)"), "(other kernels)");
    }
}
