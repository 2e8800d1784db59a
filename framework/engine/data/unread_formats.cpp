#include "engine/data/unread_formats.hpp"

#include <algorithm>
#include <boost/algorithm/string/case_conv.hpp>
#include <harmonium/core/error.hpp>
#include <harmonium/data/text_file.hpp>
#include <vector>

namespace harmonium {
namespace {

using namespace std::string_view_literals;

/// The start of a file.
class FileHead {
  public:
    explicit FileHead(std::string_view bytes) : bytes_(bytes), is_text_(TextFile::is_text(bytes)) {
        const std::string letters = is_text_ ? boost::to_lower_copy(as_text(bytes)) : "";
        for (std::string_view rest = letters; !rest.empty();) {
            const std::string_view line = rest.substr(0, rest.find_first_of("\r\n"));
            rest.remove_prefix(std::min(line.size() + 1, rest.size()));
            if (!trimmed(line).empty()) {
                lines_.emplace_back(trimmed(line));
            }
        }
    }

    bool is_text() const { return is_text_; }
    bool has_at(std::size_t at, std::string_view mark) const {
        return at <= bytes_.size() && bytes_.substr(at).starts_with(mark);
    }
    bool begins(std::string_view mark) const { return has_at(0, mark); }
    bool holds(std::string_view mark) const { return bytes_.find(mark) != std::string_view::npos; }
    bool is_zip_with(std::string_view mark) const { return begins("PK\3\4") && holds(mark); }

    /// In lower case and trimmed. Empty lines do not count.
    std::string_view line(std::size_t index) const { return index < lines_.size() ? lines_[index] : ""sv; }
    bool opens(std::string_view start) const { return line(0).starts_with(start); }
    bool has_line(std::string_view start, std::string_view inside = "") const {
        return std::ranges::any_of(lines_, [&](std::string_view each) {
            return each.starts_with(start) && each.find(inside) != std::string_view::npos;
        });
    }

  private:
    std::string_view bytes_;
    bool is_text_;
    std::vector<std::string> lines_;
};

bool looks_like_json(const FileHead& head) {
    std::string start = text(head.line(0), "\n", head.line(1), "\n");
    std::erase_if(start, [](char letter) { return letter == ' ' || letter == '\t'; });
    const bool lists_numbers = start.starts_with('[') && head.line(0).find(',') != std::string::npos &&
                               head.line(0).find_first_not_of("0123456789+-.e,] \t", 1) == std::string::npos;
    std::erase(start, '\n');
    return lists_numbers || std::ranges::any_of(std::array{"{\""sv, "[{"sv, "[["sv, "[\""sv},
                                                [&](std::string_view mark) { return start.starts_with(mark); });
}

bool looks_like_pickle(const FileHead& head) {
    return head.begins("\x80\2") || head.begins("\x80\3") || head.begins("\x80\4") || head.begins("\x80\5") ||
           head.begins("ccopy_reg\n") || head.begins("cnumpy.") || head.begins("(lp0\n") || head.begins("(dp0\n");
}

struct UnreadFormat {
    std::string_view name;
    /// Between spaces. They tell a file whose start does not.
    std::string_view extensions;
    bool (*matches)(const FileHead& head);
    /// For a shell. $IN is the file, and $OUT the same with a dot after it.
    std::string command;
    /// Text in a file with a binary format's extension is a table, as many programs export "Excel" files.
    bool is_text = false;
    /// What else there is to do, as a line of its own.
    std::string_view alternative{};
};

constexpr auto by_python_command = "\nOr use the `harmonium` command of the Python package, which reads it.";
constexpr auto with_htslib =
    "\nOr build Harmonium where htslib is installed, which reads it from its ##fileformat line on.";

std::string python_line(std::string_view modules, std::string_view statement, std::string_view ending) {
    return text("python3 -c 'import sys, ", modules, "; i, o = sys.argv[1:]; ", statement, "' $IN $OUT", ending);
}

std::string by_pandas(std::string_view frame) {
    return python_line("pandas as pd", text(frame, ".to_csv(o, index=False)"), "csv");
}

std::string by_biopython(std::string_view format) {
    return python_line("Bio.SeqIO", text("Bio.SeqIO.convert(i, \"", format, "\", o, \"fasta\")"), "fasta");
}

std::string by_r(std::string_view frame) {
    return text("Rscript -e 'a <- commandArgs(TRUE); write.csv(", frame, ", a[2], row.names = FALSE)' $IN $OUTcsv");
}

std::string by_plink(std::string_view input) {
    return text("plink2 ", input, " --export A --out $OUTplink && cut -f7- $OUTplink.raw > $OUTtsv");
}

using H = const FileHead&;

std::vector<UnreadFormat> sequence_formats() {
    const std::string reads = "samtools fasta $IN > $OUTfasta";
    return {
        {"a Nexus file", ".nex .nexus .nxs", [](H h) { return h.opens("#nexus"); }, by_biopython("nexus"), true},
        {"a GCG MSF alignment", ".msf",
         [](H h) {
             return h.opens("!!aa_mul") || h.opens("!!na_mul") || (h.has_line("", "msf:") && h.has_line("name:"));
         },
         python_line("Bio.AlignIO", R"(Bio.AlignIO.convert(i, "msf", o, "fasta"))", "fasta"), true},
        {"a PIR file", ".pir", [](H h) { return h.opens(">") && h.line(0).find(';') == 3 && h.line(0)[1] >= 'a'; },
         by_biopython("pir"), true},
        {"a MEGA alignment", ".meg .mega", [](H h) { return h.line(0) == "#mega"; },
         "seqret -sequence $IN -sformat mega -outseq $OUTfasta -osformat fasta", true},
        {"a MAF alignment", "", [](H h) { return h.opens("##maf "); },
         python_line("Bio.AlignIO as a", R"(a.write(next(a.parse(i, "maf")), o, "fasta"))", "fasta"), true},
        {"a HMMER profile", ".hmm", [](H h) { return h.opens("hmmer3/") || h.opens("hmmer2."); },
         "hmmemit -a -N 1000 -o $OUTsto $IN", true},
        {"a VCF file", ".vcf", [](H h) { return h.opens("##fileformat=vcf") || h.has_line("#chrom\tpos\tid\tref"); },
         by_plink("--vcf $IN"), true, with_htslib},
        {"a BCF file", ".bcf", [](H h) { return h.begins("BCF\2"); }, by_plink("--bcf $IN"), false, with_htslib},
        {"a SAM file", ".sam", [](H h) { return h.opens("@hd\tvn:") || h.opens("@sq\tsn:"); }, reads, true},
        {"a BAM or CRAM file", ".bam .cram", [](H h) { return h.begins("BAM\1") || h.begins("CRAM\3"); }, reads},
        {"a FASTQ file", ".fastq .fq",
         [](H h) {
             return h.opens("@") && h.line(2).starts_with('+') &&
                    h.line(1).find_first_not_of("abcdefghijklmnopqrstuvwxyz.") == std::string::npos;
         },
         by_biopython("fastq"), true},
        {"a GenBank file", ".gb .gbk .gbff .genbank",
         [](H h) { return h.opens("locus  ") && h.has_line("definition "); }, by_biopython("genbank"), true},
        {"a UniProt file", "", [](H h) { return h.opens("id   ") && h.line(0).ends_with(" aa."); },
         by_biopython("swiss"), true},
        {"an EMBL file", ".embl", [](H h) { return h.opens("id   ") && h.line(0).ends_with(" bp."); },
         by_biopython("embl"), true},
        {"a GFF annotation", ".gff .gff3 .gtf", [](H h) { return h.opens("##gff-version"); },
         by_pandas(
             R"(pd.read_table(i, comment="#", names="seq source type start end score strand phase tags".split()))"),
         true},
        {"a PDB structure", ".pdb",
         [](H h) {
             return (h.opens("header    ") && (h.has_line("title  ") || h.has_line("compnd "))) ||
                    h.has_line("atom      1 ");
         },
         by_biopython("pdb-atom"), true},
        {"an mmCIF structure", ".cif .mmcif",
         [](H h) {
             return h.opens("data_") && h.line(0).find_first_of(",; \t") == std::string::npos && h.has_line("_", ".");
         },
         by_biopython("cif-atom"), true},
    };
}

std::vector<UnreadFormat> table_formats() {
    const std::string excel = by_pandas("pd.read_excel(i)");
    return {
        {"an ARFF file", ".arff", [](H h) { return h.has_line("@relation") && h.has_line("@attribute"); },
         python_line("arff, pandas as pd",
                     R"(a = arff.load(open(i)); pd.DataFrame(a["data"], columns=[*dict(a["attributes"])]))"
                     ".to_csv(o, index=False)",
                     "csv") +
             "  # pip install liac-arff",
         true},
        {"a JSON Lines file", ".jsonl .ndjson",
         [](H h) {
             return looks_like_json(h) && (h.line(0).ends_with('}') || h.line(0).ends_with(']')) &&
                    (h.line(1).starts_with('{') || h.line(1).starts_with('['));
         },
         by_pandas("pd.read_json(i, lines=True)"), true},
        {"a JSON file", ".json", looks_like_json, by_pandas("pd.read_json(i)"), true},
        {"a YAML file", ".yaml .yml", [](H h) { return h.opens("%yaml "); },
         python_line("yaml, pandas as pd", "pd.DataFrame(yaml.safe_load(open(i))).to_csv(o, index=False)", "csv"),
         true},
        {"an HTML page", ".html .htm",
         [](H h) {
             return h.opens("<") && (h.has_line("", "<html") || h.has_line("<!doctype html") || h.opens("<table"));
         },
         by_pandas("pd.read_html(i)[0]"), true},
        {"an XML file", ".xml",
         [](H h) { return h.opens("<?xml") || (h.opens("<") && h.line(0).ends_with('>') && h.has_line("", "</")); },
         by_pandas("pd.read_xml(i)"), true},
        {"an Excel workbook", ".xlsx .xlsm", [](H h) { return h.is_zip_with("xl/worksheets/"); }, excel, false,
         by_python_command},
        {"an Excel workbook", ".xls .xlsb", [](H h) { return h.begins("\xD0\xCF\x11\xE0"); }, excel},
        {"an OpenDocument spreadsheet", ".ods", [](H h) { return h.is_zip_with("opendocument.spreadsheet"); }, excel},
        {"a Parquet file", ".parquet .pq", [](H h) { return h.begins("PAR1\x15"); }, by_pandas("pd.read_parquet(i)"),
         false, by_python_command},
        {"a Feather (Arrow) file", ".feather .arrow .ipc",
         [](H h) { return h.begins("ARROW1\0"sv) || h.begins("FEA1\0"sv); }, by_pandas("pd.read_feather(i)")},
        {"an ORC file", ".orc", [](H h) { return h.begins("ORC") && !h.is_text(); }, by_pandas("pd.read_orc(i)")},
        {"an Avro file", ".avro", [](H h) { return h.begins("Obj\1"); },
         python_line("polars", "polars.read_avro(i).write_csv(o)", "csv")},
        {"an SQLite database", ".sqlite .sqlite3", [](H h) { return h.begins("SQLite format 3\0"sv); },
         R"-(sqlite3 -header -csv $IN "select * from [$(sqlite3 $IN 'select name from sqlite_master limit 1')]" > $OUTcsv)-"},
        {"a Stata file", ".dta", [](H h) { return h.begins("<stata_dta>"); }, by_pandas("pd.read_stata(i)")},
        {"an SPSS file", ".sav .zsav", [](H h) { return h.begins("$FL2@") || h.begins("$FL3@"); },
         by_pandas("pd.read_spss(i)")},
        {"a SAS file", ".sas7bdat .xpt",
         [](H h) { return h.has_at(12, "\xC2\xEA\x81\x60") || h.begins("HEADER RECORD*******LIB"); },
         by_pandas(R"(pd.read_sas(i, encoding="utf-8"))")},
        {"an RDS file of R", ".rds", [](H h) { return h.begins("X\n\0\0\0"sv); }, by_r("readRDS(a[1])")},
        {"an RData file of R", ".rdata .rda", [](H h) { return h.begins("RDX2\n") || h.begins("RDX3\n"); },
         by_r("get(load(a[1])[1])")},
    };
}

std::vector<UnreadFormat> array_formats() {
    const auto never = [](H /*head*/) { return false; };
    return {
        {"a classic netCDF file", ".nc .cdf",
         [](H h) { return h.begins("CDF\1") || h.begins("CDF\2") || h.begins("CDF\5"); },
         "nccopy -k netCDF-4 $IN $OUTnc"},
        {"a GRIB file", ".grib .grb .grib2 .grb2", [](H h) { return h.begins("GRIB") && !h.is_text(); },
         "grib_to_netcdf -k 3 -o $OUTnc $IN"},
        {"an HDF4 file", ".hdf .hdf4", [](H h) { return h.begins("\x0E\3\x13\1"); }, "h4toh5 $IN $OUTh5"},
        {"a FITS file", ".fits", [](H h) { return h.begins("SIMPLE  =   "); },
         python_line("numpy, astropy.io.fits as f", "numpy.save(o, f.getdata(i))", "npy")},
        {"a NIfTI image", ".nii", [](H h) { return h.has_at(344, "n+1\0"sv); },
         python_line("numpy, nibabel", "numpy.save(o, nibabel.load(i).get_fdata().T)", "npy")},
        {"a TIFF image", ".tif .tiff", [](H h) { return h.begins("II*\0"sv) || h.begins("MM\0*"sv); },
         python_line("numpy, tifffile", "numpy.save(o, tifffile.imread(i))", "npy")},
        {"a safetensors file, as models are, and no file of rows", ".safetensors", never,
         python_line("numpy, safetensors.numpy as s", "numpy.savez(o, **s.load_file(i))", "npz")},
        {"a PyTorch file", ".pt .pth", [](H h) { return h.is_zip_with("/data.pkl"); },
         python_line("numpy, torch", "numpy.save(o, torch.load(i, weights_only=True).numpy())", "npy")},
        {"a file of joblib, which runs code as it opens", ".joblib", never,
         python_line("joblib, pandas as pd", "pd.DataFrame(joblib.load(i)).to_csv(o, index=False)", "csv")},
        {"a Python pickle, which runs code as it opens", ".pkl .pickle", looks_like_pickle,
         by_pandas("pd.DataFrame(pd.read_pickle(i))")},
        {"an HDF5 file, whose reader needs the HDF5 library at build time", ".h5 .hdf5 .h5ad",
         [](H h) { return h.begins("\x89HDF"); },
         python_line("numpy, h5py", R"(numpy.save(o, h5py.File(i)["DATASET"]))", "npy")},
        {"a MATLAB file, whose reader needs matio at build time", ".mat",
         [](H h) { return h.begins("MATLAB ") && !h.is_text(); },
         python_line("numpy, scipy.io", R"(numpy.save(o, scipy.io.loadmat(i)["VARIABLE"]))", "npy")},
    };
}

std::vector<UnreadFormat> wrapper_formats() {
    return {
        {"an RTF document", ".rtf", [](H h) { return h.opens("{\\rtf"); },
         "pandoc -f rtf -t plain --wrap=none -o $OUTtxt $IN", true},
        {"a pointer of Git LFS, and not yet the file", "", [](H h) { return h.opens("version https://git-lfs"); },
         "git lfs pull", true},
        {"a PDF document", ".pdf", [](H h) { return h.begins("%PDF-"); }, "pdftotext -layout $IN $OUTtxt"},
        {"a zip archive", ".zip", [](H h) { return h.begins("PK\3\4"); }, "unzip $IN"},
        {"a tar archive", ".tar .tgz", [](H h) { return h.has_at(257, "ustar") && !h.is_text(); }, "tar -xkf $IN"},
        {"a 7-Zip archive", ".7z", [](H h) { return h.begins("7z\xBC\xAF"); }, "7z x $IN"},
        {"a RAR archive", ".rar", [](H h) { return h.begins("Rar!\x1A"); }, "unrar x $IN"},
        {"packed with xz", ".xz .lzma", [](H h) { return h.begins("\xFD\x37zXZ"); }, "xz -dk $IN"},
        {"packed with bzip2", ".bz2", [](H h) { return h.begins("BZh") && h.has_at(4, "1AY&SY"); }, "bzip2 -dk $IN"},
        {"packed with zstd", ".zst", [](H h) { return h.begins("\x28\xB5\x2F\xFD"); }, "zstd -d $IN"},
        {"packed with lz4", ".lz4", [](H h) { return h.begins("\4\x22\x4D\x18"); }, "lz4 -dm $IN"},
        {"packed with compress", "", [](H h) { return h.begins("\x1F\x9D"); }, "gzip -dk $IN"},
        {"packed with gzip twice", "", [](H h) { return h.begins("\x1F\x8B"); }, "gzip -dc $IN > $OUTgz"},
    };
}

/// The first that matches holds, so a special kind of zip or XML comes before the general one.
std::vector<UnreadFormat> unread_formats() {
    std::vector<UnreadFormat> all;
    for (const auto group : {sequence_formats, table_formats, array_formats, wrapper_formats}) {
        std::ranges::move(group(), std::back_inserter(all));
    }
    return all;
}

/// In one pass, since the file's name may hold $OUT itself.
std::string command_for(std::string_view command, const std::string& file) {
    std::string line;
    while (!command.empty()) {
        const std::string_view slot = command.starts_with("$IN") ? "$IN" : command.starts_with("$OUT") ? "$OUT" : "";
        line += slot.empty() ? std::string(1, command[0]) : for_shell(slot == "$IN" ? file : file + ".");
        command.remove_prefix(std::max<std::size_t>(slot.size(), 1));
    }
    return line;
}

} // namespace

std::string unread_format(const std::filesystem::path& file, bool is_gzipped, std::string_view extension,
                          std::string_view bytes) {
    const FileHead head(bytes);
    const std::vector<UnreadFormat> formats = unread_formats();
    const auto is_named = [&](const UnreadFormat& format) {
        return format.is_text == head.is_text() && !extension.empty() &&
               text(format.extensions, " ").find(text(extension, " ")) != std::string::npos;
    };
    auto found = std::ranges::find_if(formats, [&](const UnreadFormat& format) { return format.matches(head); });
    // Workbooks are zip archives, R may pack its files with xz or bzip2, and joblib writes pickles of its own.
    if (const auto named = std::ranges::find_if(formats, is_named);
        named < found && (found == formats.end() || !head.is_text())) {
        found = named;
    }
    if (found == formats.end()) {
        return {};
    }
    const bool needs_gunzip = is_gzipped && file.extension() == ".gz" && !found->name.starts_with("packed");
    const std::filesystem::path plain = needs_gunzip ? std::filesystem::path(file).replace_extension() : file;
    return text("this is ", found->name, "; Harmonium does not read it, so convert it first:\n    ",
                needs_gunzip ? command_for("gzip -dk $IN && ", file.string()) : "",
                command_for(found->command, plain.string()), found->alternative);
}

} // namespace harmonium
