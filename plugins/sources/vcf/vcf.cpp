#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <fcntl.h>
#include <harmonium/source.hpp>
#include <htslib/hfile.h>
#include <htslib/vcf.h>
#include <span>

using namespace harmonium;

namespace {

constexpr std::uint8_t missing = 255;

/// The variants of a VCF or BCF file, one after another.
class Variants {
  public:
    explicit Variants(std::string path) : path_(std::move(path)) {
        hts_set_log_level(HTS_LOG_OFF);
        // By its descriptor, since htslib would take some names for addresses.
        const int descriptor = open(path_.c_str(), O_RDONLY | O_CLOEXEC);
        if (hFILE* stream = descriptor >= 0 ? hdopen(descriptor, "r") : nullptr) {
            file_.reset(hts_hopen(stream, "-", "r"));
            if (!file_) {
                hclose_abruptly(stream);
            }
        }
        header_.reset(file_ && hts_get_format(file_.get())->category == variant_data ? bcf_hdr_read(file_.get())
                                                                                     : nullptr);
        if (!header_) {
            throw InputError(path_, ": its VCF header cannot be read; check the file with `bcftools view -h`");
        }
        if (samples() == 0) {
            throw InputError(path_,
                             ": it lists variants, but no samples with genotypes; export it with their GT fields");
        }
    }

    int samples() const { return bcf_hdr_nsamples(header_); }
    const char* sample_name(int sample) const { return header_->samples[sample]; }

    /// False at the end of the file.
    bool next() {
        ++number_;
        const int status = bcf_read(file_.get(), header_.get(), record_.get());
        if (status == -1 && record_->errcode == 0) {
            return false;
        }
        // Many programs leave contigs and tags out of the header.
        record_->errcode &= ~(BCF_ERR_CTG_UNDEF | BCF_ERR_TAG_UNDEF);
        if (status < 0 || record_->errcode != 0 || bcf_unpack(record_.get(), BCF_UN_STR) < 0 ||
            record_->n_allele == 0 || static_cast<int>(record_->n_sample) != samples()) {
            throw error(" is damaged or cut short; check the file with `bcftools view`");
        }
        void* buffer = alleles_.release();
        count_ = bcf_get_format_values(header_.get(), record_.get(), "GT", &buffer, &capacity_, BCF_HT_INT);
        alleles_.reset(static_cast<std::int32_t*>(buffer));
        if (count_ <= 0) {
            throw error(" has no GT field; export the file with genotypes");
        }
        return true;
    }

    /// Such as rs123_T, or 1:5021_T without an ID. It ends in the alleles that are counted.
    std::string name() const {
        std::string name = std::string_view(record_->d.id) != "."
                               ? record_->d.id
                               : text(bcf_seqname_safe(header_.get(), record_.get()), ":", record_->pos + 1);
        for (const char* allele : std::span(record_->d.allele, record_->n_allele).subspan(1)) {
            name += text("_", allele);
        }
        return name;
    }

    /// A sample's alleles, as htslib codes them.
    std::span<const std::int32_t> genotype(int sample) const {
        const std::size_t most = count_ / samples();
        const std::span<const std::int32_t> all(alleles_.get() + sample * most, most);
        return {all.begin(), std::ranges::find(all, bcf_int32_vector_end)};
    }

    template <class... Parts> InputError error(const Parts&... parts) const {
        return InputError(path_, ": variant ", number_, parts...);
    }

  private:
    std::string path_;
    std::unique_ptr<htsFile, decltype(&hts_close)> file_{nullptr, &hts_close};
    std::unique_ptr<bcf_hdr_t, decltype(&bcf_hdr_destroy)> header_{nullptr, &bcf_hdr_destroy};
    std::unique_ptr<bcf1_t, decltype(&bcf_destroy)> record_{bcf_init(), &bcf_destroy};
    std::unique_ptr<std::int32_t, decltype(&std::free)> alleles_{nullptr, &std::free};
    int capacity_ = 0;
    int count_ = 0;
    std::int64_t number_ = 0;
};

/// How many of these alleles are not the reference's.
std::uint8_t dosage_of(std::span<const std::int32_t> alleles) {
    if (alleles.empty() ||
        std::ranges::any_of(alleles, [](std::int32_t allele) { return bcf_gt_allele(allele) < 0; })) {
        return missing;
    }
    return static_cast<std::uint8_t>(
        std::ranges::count_if(alleles, [](std::int32_t allele) { return bcf_gt_allele(allele) > 0; }));
}

class Vcf final : public Source {
  public:
    static constexpr auto name = "vcf";
    static constexpr auto summary = "Genotypes in VCF or BCF: a row for each sample, and a column for each variant";
    static constexpr std::array options{
        file_option,
        Option::choice("rows", "auto", "auto samples haplotypes",
                       "a sample's count of alternative alleles, or two rows of bits for its phased genotypes; auto is "
                       "the training file's, or else samples"),
    };

    explicit Vcf(const Context& context) : options_(context.options) {}

    static Match recognise(std::string_view /*extension*/, std::string_view head) {
        return head.starts_with("##fileformat=VCF") || head.starts_with("BCF\2") ? Match::certain : Match::no;
    }

    Table read(ReadRequest& /*request*/) override {
        const std::string& path = options_.text("file");
        const bool by_haplotype = options_.text("rows") == "haplotypes";
        Variants variants(path);
        const std::size_t count = static_cast<std::size_t>(variants.samples()) * (by_haplotype ? 2 : 1);
        Table data{.rows = {}, .columns = {.settled = {{"rows", by_haplotype ? "haplotypes" : "samples"}}}};
        std::vector<std::uint8_t> by_variant;
        while (variants.next()) {
            if (by_variant.size() + count > by_variant.capacity()) {
                require_memory(3.0 * static_cast<double>(by_variant.size() + count), path);
            }
            data.columns.names.push_back(variants.name());
            for (int sample = 0; sample < variants.samples(); ++sample) {
                const std::span<const std::int32_t> alleles = variants.genotype(sample);
                if (!by_haplotype) {
                    by_variant.push_back(dosage_of(alleles));
                } else if (alleles.size() == 2 && (bcf_gt_is_phased(alleles[1]) || dosage_of(alleles) != 1)) {
                    by_variant.insert(by_variant.end(), {dosage_of(alleles.first(1)), dosage_of(alleles.last(1))});
                } else if (dosage_of(alleles) == missing) {
                    by_variant.insert(by_variant.end(), 2, missing);
                } else {
                    throw variants.error(": sample ", sample + 1, " has no two phased alleles; phase the file, or set ",
                                         options_.path("rows"), " to samples");
                }
            }
        }
        std::vector<float> row(data.columns.names.size());
        if (row.empty()) {
            throw InputError(path, ": it holds no variant; check the file");
        }
        data.rows = Rows(static_cast<int>(row.size()));
        data.rows.reserve(static_cast<int>(count));
        for (std::size_t own = 0; own < count; ++own) {
            for (std::size_t variant = 0; variant < row.size(); ++variant) {
                const std::uint8_t dosage = by_variant[variant * count + own];
                row[variant] = dosage == missing ? NAN : static_cast<float>(dosage);
            }
            data.rows.append(view_of(row));
            const char* sample = variants.sample_name(static_cast<int>(by_haplotype ? own / 2 : own));
            data.row_names.push_back(by_haplotype ? text(sample, "_", own % 2 + 1) : sample);
        }
        return data;
    }

  private:
    Options options_;
};

} // namespace

HARMONIUM_PLUGIN(Vcf)
